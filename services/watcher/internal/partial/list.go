package partial

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
)

// List reads one page of a list as it arrives, so that its megabytes are never
// held at once. The page is expected to have at most size items.
func List(body io.Reader, size int) (runtime.Object, error) {
	s, d := stream{from: bufio.NewReaderSize(body, 32<<10)}, &Decoder{}
	// An envelope has its type first. Anything else is left to Kubernetes' decoder.
	if head, _ := s.from.Peek(128); bytes.HasPrefix(head, magic) {
		first, err := nextField(head[len(magic):])
		if err == nil && first.number == 1 && d.expect(first.content) == nil && d.goType != nil {
			if items, ok := d.goType.FieldByName("Items"); ok && wanted[items.Type.Elem()] != nil {
				_, _ = s.from.Discard(len(magic) + first.size) // It has been peeked at.
				return s.list(d, size)
			}
		}
	}
	all, err := io.ReadAll(s.from)
	if err != nil {
		return nil, err
	}
	return whole(all)
}

var errNoList = errors.New("the answer is not a list in protobuf")

// stream reads fields from a message that is still arriving.
type stream struct {
	from *bufio.Reader
	read uint64
	buf  []byte
}

// list reads the envelope's second field.
func (s *stream) list(d *Decoder, size int) (runtime.Object, error) {
	number, length, err := s.head()
	if err == nil && number != 2 {
		err = errNoList
	}
	list := reflect.New(d.goType)
	items := list.Elem().FieldByName("Items")
	for end := s.read + length; err == nil && s.read < end; {
		var content []byte
		switch number, content, err = s.next(); {
		case err != nil:
		case number == 1:
			err = list.Elem().FieldByName("ListMeta").Addr().Interface().(interface{ Unmarshal([]byte) error }).Unmarshal(content)
		case number == 2:
			items.Grow(max(1, size-items.Len()))
			items.SetLen(items.Len() + 1)
			err = d.object(items.Index(items.Len()-1).Addr().Interface().(decodable), content)
		}
	}
	if err == nil {
		_, err = io.Copy(io.Discard, s.from) // So that the connection can be used again.
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return list.Interface().(runtime.Object), err
}

// head reads a field up to its content. A varint has none.
func (s *stream) head() (number protowire.Number, length uint64, err error) {
	tag, err := binary.ReadUvarint(s)
	if err != nil {
		return 0, 0, err
	}
	number, wireType := protowire.DecodeTag(tag)
	switch wireType {
	case protowire.BytesType:
		length, err = binary.ReadUvarint(s)
	case protowire.VarintType:
		_, err = binary.ReadUvarint(s)
	case protowire.Fixed32Type:
		length = 4
	case protowire.Fixed64Type:
		length = 8
	default:
		err = errNoList
	}
	return number, length, err
}

// next reads a whole field. Its content is good until the next call.
func (s *stream) next() (protowire.Number, []byte, error) {
	number, length, err := s.head()
	if err == nil && length > maxFrame {
		err = errNoList
	}
	if err != nil {
		return 0, nil, err
	}
	s.buf, s.read = slices.Grow(s.buf[:0], int(length))[:length], s.read+length
	_, err = io.ReadFull(s.from, s.buf)
	return number, s.buf, err
}

func (s *stream) ReadByte() (byte, error) {
	s.read++
	return s.from.ReadByte()
}
