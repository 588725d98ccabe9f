package partial

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	listBufferBytes = 32 << 10
	// listHeaderBytes is enough for the protobufPrefix and the TypeMeta of any built-in list.
	listHeaderBytes = 128

	// These are the numbers of the envelope's fields.
	envelopeTypeMeta protowire.Number = 1
	envelopeObject   protowire.Number = 2
	// These are the numbers of the fields of every list, such as a PodList.
	listMeta protowire.Number = 1
	listItem protowire.Number = 2
)

var errNotAList = errors.New("the answer is not a list in protobuf")

// ReadList decodes one page of a list as it arrives, so that its megabytes are never all in memory. It makes room for
// expectedItems at once, but accepts more.
func ReadList(body io.Reader, expectedItems int) (runtime.Object, error) {
	r := &listReader{body: bufio.NewReaderSize(body, listBufferBytes)}
	if !r.readType() {
		all, err := io.ReadAll(r.body)
		if err != nil {
			return nil, err
		}
		return decodeAll(all)
	}

	list := reflect.New(r.decoder.goType)
	err := r.readList(list.Elem(), expectedItems)
	if errors.Is(err, io.EOF) {
		// A list that was cut short must not pass for a whole one: the missing objects would count as deleted.
		return nil, io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, err
	}

	// Read the rest of the envelope, so that the connection can be used again.
	if _, err := io.Copy(io.Discard, r.body); err != nil {
		return nil, err
	}
	return list.Interface().(runtime.Object), nil
}

// listReader reads the fields of a list that is still arriving.
type listReader struct {
	body    *bufio.Reader
	decoder Decoder
	// offset counts the bytes that have been read since the envelope's TypeMeta.
	offset uint64
	// content is a buffer for one field.
	content []byte
}

// readType reads the start of the body, up to the list's own message, if the body is a list in protobuf whose items
// have a mask. Otherwise it consumes nothing and returns false.
func (r *listReader) readType() bool {
	header, _ := r.body.Peek(listHeaderBytes) // A short body gives what it has.
	envelope, isProtobuf := bytes.CutPrefix(header, protobufPrefix)
	if !isProtobuf {
		return false
	}
	typeMeta, err := nextField(envelope)
	if err != nil || typeMeta.number != envelopeTypeMeta {
		return false
	}
	if err := r.decoder.setType(typeMeta.content); err != nil {
		return false
	}
	if !hasMaskedItems(r.decoder.goType) {
		return false
	}

	_, _ = r.body.Discard(len(protobufPrefix) + typeMeta.size) // This cannot fail, as those bytes are in the buffer.
	return true
}

// hasMaskedItems reports whether a type is a list, such as PodList, of a kind that has a mask.
func hasMaskedItems(listType reflect.Type) bool {
	if listType == nil {
		return false
	}
	items, isList := listType.FieldByName("Items")
	return isList && masks[items.Type.Elem()] != nil
}

// readList decodes the list's own message into a struct such as a PodList.
func (r *listReader) readList(list reflect.Value, expectedItems int) error {
	number, length, err := r.readFieldHeader()
	if err != nil {
		return err
	}
	if number != envelopeObject {
		return errNotAList
	}

	items := list.FieldByName("Items")
	end := r.offset + length
	for r.offset < end {
		number, content, err := r.readField()
		if err != nil {
			return err
		}
		switch number {
		case listMeta:
			err = asUnmarshaler(list.FieldByName("ListMeta")).Unmarshal(content)
		case listItem:
			err = r.decoder.decodeMessage(appendItem(items, expectedItems), content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// appendItem adds an empty item to a slice and returns it. The first call makes room for all the expected items.
func appendItem(items reflect.Value, expectedItems int) unmarshaler {
	count := items.Len()
	items.Grow(max(1, expectedItems-count))
	items.SetLen(count + 1)
	return asUnmarshaler(items.Index(count))
}

func asUnmarshaler(structValue reflect.Value) unmarshaler {
	return structValue.Addr().Interface().(unmarshaler)
}

// readField reads a whole field. Its content is valid until the next call.
func (r *listReader) readField() (protowire.Number, []byte, error) {
	number, length, err := r.readFieldHeader()
	if err != nil {
		return 0, nil, err
	}
	if length > MaxObjectBytes {
		return 0, nil, fmt.Errorf("%w: an object of %d bytes", ErrTooLarge, length)
	}

	r.content = slices.Grow(r.content[:0], int(length))[:length]
	r.offset += length
	_, err = io.ReadFull(r.body, r.content)
	return number, r.content, err
}

// readFieldHeader reads a field up to its content, and returns the length of that. A varint field is read to its end,
// and so has no content.
func (r *listReader) readFieldHeader() (number protowire.Number, length uint64, err error) {
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, err
	}
	number, wireType := protowire.DecodeTag(tag)
	switch wireType {
	case protowire.BytesType:
		length, err = binary.ReadUvarint(r)
	case protowire.VarintType:
		_, err = binary.ReadUvarint(r)
	case protowire.Fixed32Type:
		length = uint64(protowire.SizeFixed32())
	case protowire.Fixed64Type:
		length = uint64(protowire.SizeFixed64())
	default:
		err = errNotAList
	}
	return number, length, err
}

// ReadByte lets binary.ReadUvarint read from the body while we keep count.
func (r *listReader) ReadByte() (byte, error) {
	r.offset++
	return r.body.ReadByte()
}
