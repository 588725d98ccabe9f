package partial

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// fieldMask says which fields of a protobuf message to keep.
type fieldMask struct {
	// fields is indexed by field number. A nil entry drops the field, a mask with no fields keeps all of it, and any
	// other mask is applied to the message inside the field.
	fields []*fieldMask
	// prefix, if set, drops a message that does not begin with it. That picks one item from a list.
	prefix []byte
}

// newMask returns a mask for the message of a T. Each path is made of Go field names, such as "Spec.NodeName".
func newMask[T any](paths ...[]string) *fieldMask {
	mask := &fieldMask{}
	for _, path := range slices.Concat(paths...) {
		mask.add(reflect.TypeFor[T](), path)
	}
	return mask
}

// add makes the mask keep one path in a struct, and returns the mask at the end of the path.
func (m *fieldMask) add(structType reflect.Type, path string) *fieldMask {
	name, rest, nested := strings.Cut(path, ".")
	number, fieldType := protobufField(structType, name)

	for len(m.fields) <= number {
		m.fields = append(m.fields, nil)
	}
	if m.fields[number] == nil {
		m.fields[number] = &fieldMask{}
	}
	if nested {
		return m.fields[number].add(fieldType, rest)
	}
	return m.fields[number]
}

// withItemNamed makes the mask keep, of the list at a path, only the items with one name. The name must be the items'
// field 1, which Kubernetes always writes first.
func (m *fieldMask) withItemNamed(structType reflect.Type, path, name string) *fieldMask {
	nameTag := protowire.AppendTag(nil, 1, protowire.BytesType)
	m.add(structType, path).prefix = protowire.AppendString(nameTag, name)
	return m
}

// protobufField returns the number of a struct's field, and its type without any slices or pointers around it. It
// panics if there is no such field, so a mistake in fields.go shows as soon as the program starts.
func protobufField(structType reflect.Type, name string) (int, reflect.Type) {
	field, _ := structType.FieldByName(name)

	// The tag reads like `protobuf:"bytes,10,opt,name=nodeName"`.
	_, afterWireType, _ := strings.Cut(field.Tag.Get("protobuf"), ",")
	digits, _, _ := strings.Cut(afterWireType, ",")
	number, err := strconv.Atoi(digits)
	if err != nil {
		panic("partial: " + structType.String() + " has no protobuf field " + name)
	}

	fieldType := field.Type
	for fieldType.Kind() == reflect.Slice || fieldType.Kind() == reflect.Pointer {
		fieldType = fieldType.Elem()
	}
	return number, fieldType
}

// lookup returns the mask of one field, or nil if the field is dropped.
func (m *fieldMask) lookup(number protowire.Number) *fieldMask {
	if int(number) >= len(m.fields) {
		return nil
	}
	return m.fields[number]
}

// filter appends to out those fields of a message that the mask keeps.
func (m *fieldMask) filter(out, message []byte) ([]byte, error) {
	for len(message) > 0 {
		f, err := nextField(message)
		if err != nil {
			return nil, err
		}

		switch inner := m.lookup(f.number); {
		case inner == nil || !bytes.HasPrefix(f.content, inner.prefix):
			// The field is dropped.
		case len(inner.fields) == 0 || f.wireType != protowire.BytesType:
			// The field is kept whole, or has no message inside it to filter.
			out = append(out, message[:f.size]...)
		default:
			// The length comes before the nested message, but is known only once that has been filtered.
			out = protowire.AppendTag(out, f.number, f.wireType)
			out = append(out, paddedZero...)
			start := len(out)
			if out, err = inner.filter(out, f.content); err != nil {
				return nil, err
			}
			fillPaddedVarint(out[start-len(paddedZero):start], len(out)-start)
		}
		message = message[f.size:]
	}
	return out, nil
}
