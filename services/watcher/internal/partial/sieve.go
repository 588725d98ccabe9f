package partial

import (
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// sieve says which fields of a message to keep. It is indexed by field number:
// nil drops the field, and an empty sieve keeps all of it.
type sieve []*sieve

// keep adds a path of Go field names, such as Spec.NodeName, in a struct.
func (s *sieve) keep(t reflect.Type, path string) {
	for name := range strings.SplitSeq(path, ".") {
		field, _ := t.FieldByName(name)
		tag := strings.Split(field.Tag.Get("protobuf")+",", ",")
		number, err := strconv.Atoi(tag[1])
		if err != nil {
			panic("partial: " + t.String() + " has no protobuf field " + name)
		}
		*s = append(*s, make(sieve, max(0, number+1-len(*s)))...)
		if (*s)[number] == nil {
			(*s)[number] = &sieve{}
		}
		for s, t = (*s)[number], field.Type; t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer; {
			t = t.Elem()
		}
	}
}

// sift appends the fields of a message that are to be kept.
func (s sieve) sift(to, message []byte) ([]byte, error) {
	for len(message) > 0 {
		f, err := nextField(message)
		if err != nil {
			return nil, err
		}
		switch {
		case int(f.number) >= len(s) || s[f.number] == nil:
		case len(*s[f.number]) == 0 || f.wireType != protowire.BytesType:
			to = append(to, message[:f.size]...)
		default:
			// The length is not known yet, so it gets five bytes: a varint may be padded.
			to = append(protowire.AppendTag(to, f.number, f.wireType), 0x80, 0x80, 0x80, 0x80, 0)
			start := len(to)
			if to, err = s[f.number].sift(to, f.content); err != nil {
				return nil, err
			}
			for i, length := start-5, len(to)-start; length > 0; i, length = i+1, length>>7 {
				to[i] |= byte(length & 0x7f)
			}
		}
		message = message[f.size:]
	}
	return to, nil
}

type field struct {
	number   protowire.Number
	wireType protowire.Type
	// content is set for a string or a message.
	content []byte
	// size includes the tag.
	size int
}

func nextField(message []byte) (field, error) {
	// Most are short strings with a small number.
	if len(message) >= 2 && message[0]&0x87 == byte(protowire.BytesType) && message[0] >= 8 && message[1] < 0x80 && 2+int(message[1]) <= len(message) {
		size := 2 + int(message[1])
		return field{protowire.Number(message[0] >> 3), protowire.BytesType, message[2:size], size}, nil
	}
	number, wireType, tagSize := protowire.ConsumeTag(message)
	if tagSize < 0 {
		return field{}, protowire.ParseError(tagSize)
	}
	var content []byte
	var size int
	if wireType == protowire.BytesType {
		content, size = protowire.ConsumeBytes(message[tagSize:])
	} else {
		size = protowire.ConsumeFieldValue(number, wireType, message[tagSize:])
	}
	if size < 0 {
		return field{}, protowire.ParseError(size)
	}
	return field{number, wireType, content, tagSize + size}, nil
}

// firstTwo returns the contents of a message's fields 1 and 2, with no copy.
func firstTwo(message []byte) (one, two []byte, err error) {
	for len(message) > 0 {
		f, err := nextField(message)
		if err != nil {
			return nil, nil, err
		}
		switch message = message[f.size:]; f.number {
		case 1:
			one = f.content
		case 2:
			two = f.content
		}
	}
	return one, two, nil
}
