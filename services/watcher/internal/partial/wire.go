package partial

import "google.golang.org/protobuf/encoding/protowire"

// A protobuf message is a series of fields. Each starts with a tag, a varint that holds the field's number and its
// wire type. A string or a nested message has the wire type "bytes", and goes on with a length and its content.
// See https://protobuf.dev/programming-guides/encoding/.
const (
	// Each byte of a varint holds seven bits of the value, lowest first. Its top bit says that another byte follows.
	varintBits     = 7
	varintValue    = 0x7f
	varintContinue = 0x80

	// The lowest three bits of a tag are the wire type, and the rest is the field's number.
	wireTypeBits = 3
	wireTypeMask = 0x07
)

// field is one field of a message.
type field struct {
	number   protowire.Number
	wireType protowire.Type
	// content is set for a string or a nested message. It points into the message.
	content []byte
	// size is the length of the whole field, with its tag.
	size int
}

// nextField parses the first field of a message.
func nextField(message []byte) (field, error) {
	// Most fields are short strings with a small number, so that the tag and the length take one byte each.
	const headerSize = 2
	if len(message) >= headerSize && isOneByteBytesTag(message[0]) && message[1] < varintContinue {
		if size := headerSize + int(message[1]); size <= len(message) {
			return field{
				number:   protowire.Number(message[0] >> wireTypeBits),
				wireType: protowire.BytesType,
				content:  message[headerSize:size],
				size:     size,
			}, nil
		}
	}

	number, wireType, tagSize := protowire.ConsumeTag(message)
	if tagSize < 0 {
		return field{}, protowire.ParseError(tagSize)
	}
	var content []byte
	var valueSize int
	if wireType == protowire.BytesType {
		content, valueSize = protowire.ConsumeBytes(message[tagSize:])
	} else {
		valueSize = protowire.ConsumeFieldValue(number, wireType, message[tagSize:])
	}
	if valueSize < 0 {
		return field{}, protowire.ParseError(valueSize)
	}
	return field{number: number, wireType: wireType, content: content, size: tagSize + valueSize}, nil
}

// isOneByteBytesTag reports whether a byte is a whole tag, with the wire type "bytes" and a valid field number.
func isOneByteBytesTag(tag byte) bool {
	return tag&(varintContinue|wireTypeMask) == byte(protowire.BytesType) && tag>>wireTypeBits != 0
}

// firstTwoFields returns the contents of a message's fields 1 and 2, without copying them. That is all that we need of
// each of the messages that Kubernetes wraps an object in.
func firstTwoFields(message []byte) (first, second []byte, err error) {
	for len(message) > 0 {
		f, err := nextField(message)
		if err != nil {
			return nil, nil, err
		}
		switch f.number {
		case 1:
			first = f.content
		case 2:
			second = f.content
		}
		message = message[f.size:]
	}
	return first, second, nil
}

// paddedZero is the varint 0, padded to five bytes, which the format allows. It reserves room for any length.
const paddedZero = "\x80\x80\x80\x80\x00"

// fillPaddedVarint writes a value into a copy of paddedZero.
func fillPaddedVarint(varint []byte, value int) {
	for i := 0; value > 0; i++ {
		varint[i] |= byte(value & varintValue)
		value >>= varintBits
	}
}
