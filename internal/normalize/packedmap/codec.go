package packedmap

import (
	"encoding/binary"
	"reflect"
	"time"
)

// codec packs and unpacks the values of one type. Its bytes never leave the process,
// so their layout can change freely, and unpack does not check them.
type codec struct {
	// pack appends value to dst.
	pack func(dst []byte, value reflect.Value) []byte
	// unpack reads from the start of src into value, which must be zero, and returns the
	// rest of src. Unpacked strings are slices of src, not copies.
	unpack func(src string, value reflect.Value) (rest string)
}

// codecFor builds the codec of a type, once, from the codecs of its parts. It
// panics on a type that Map does not support.
func codecFor(t reflect.Type) codec {
	switch t {
	case reflect.TypeFor[time.Time]():
		return timeCodec()
	case reflect.TypeFor[map[string]string]():
		return mapCodec(packString, unpackString)
	case reflect.TypeFor[map[string]float64]():
		return mapCodec(packFloat, unpackFloat)
	}

	switch t.Kind() {
	case reflect.String:
		return scalarCodec(reflect.Value.String, reflect.Value.SetString, packString, unpackString)
	case reflect.Float64:
		return scalarCodec(reflect.Value.Float, reflect.Value.SetFloat, packFloat, unpackFloat)
	case reflect.Int, reflect.Int64:
		return scalarCodec(reflect.Value.Int, reflect.Value.SetInt, binary.AppendVarint, unpackInt)
	case reflect.Uint64:
		return scalarCodec(reflect.Value.Uint, reflect.Value.SetUint, binary.AppendUvarint, unpackUint)
	case reflect.Bool:
		return scalarCodec(reflect.Value.Bool, reflect.Value.SetBool, packBool, unpackBool)
	case reflect.Pointer:
		return pointerCodec(t)
	case reflect.Slice:
		return sliceCodec(t)
	case reflect.Struct:
		return structCodec(t)
	}
	panic("packedmap: cannot pack " + t.String())
}

// scalarCodec joins reflect's getter and setter for a kind to the functions that
// pack and unpack its Go type.
func scalarCodec[V any](
	get func(reflect.Value) V,
	set func(reflect.Value, V),
	pack packFunc[V],
	unpack unpackFunc[V],
) codec {
	return codec{
		pack: func(dst []byte, value reflect.Value) []byte {
			return pack(dst, get(value))
		},
		unpack: func(src string, value reflect.Value) string {
			scalar, rest := unpack(src)
			set(value, scalar)
			return rest
		},
	}
}

// structCodec writes a bitmap that says which fields are not zero, and then those
// fields. A field that is zero therefore costs one bit.
func structCodec(t reflect.Type) codec {
	fields := make([]codec, t.NumField())
	for i := range fields {
		field := t.Field(i)
		if !field.IsExported() && !field.Anonymous {
			panic("packedmap: cannot pack " + t.String() + "." + field.Name)
		}
		fields[i] = codecFor(field.Type)
	}
	bitmapBytes := (len(fields) + 7) / 8

	return codec{
		pack: func(dst []byte, value reflect.Value) []byte {
			bitmapStart := len(dst)
			dst = append(dst, make([]byte, bitmapBytes)...)
			for i := range fields {
				if field := value.Field(i); !field.IsZero() {
					setBit(dst[bitmapStart:], i)
					dst = fields[i].pack(dst, field)
				}
			}
			return dst
		},
		unpack: func(src string, value reflect.Value) string {
			bitmap, rest := src[:bitmapBytes], src[bitmapBytes:]
			for i := range fields {
				if hasBit(bitmap, i) {
					rest = fields[i].unpack(rest, value.Field(i))
				}
			}
			return rest
		},
	}
}

func setBit(bitmap []byte, i int) {
	bitmap[i/8] |= 1 << (i % 8)
}

func hasBit(bitmap string, i int) bool {
	return bitmap[i/8]&(1<<(i%8)) != 0
}

// pointerCodec writes what a pointer points to. It never sees nil, which the bitmap
// of the enclosing struct stands for.
func pointerCodec(t reflect.Type) codec {
	target := codecFor(t.Elem())
	return codec{
		pack: func(dst []byte, value reflect.Value) []byte {
			return target.pack(dst, value.Elem())
		},
		unpack: func(src string, value reflect.Value) string {
			value.Set(reflect.New(t.Elem()))
			return target.unpack(src, value.Elem())
		},
	}
}

// sliceCodec writes the length, and then each element.
func sliceCodec(t reflect.Type) codec {
	if t.Elem().Kind() == reflect.Pointer {
		// A slice has no bitmap, and so no way to say that an element is nil.
		panic("packedmap: cannot pack " + t.String())
	}

	element := codecFor(t.Elem())
	return codec{
		pack: func(dst []byte, value reflect.Value) []byte {
			dst = packLength(dst, value.Len())
			for i := range value.Len() {
				dst = element.pack(dst, value.Index(i))
			}
			return dst
		},
		unpack: func(src string, value reflect.Value) string {
			length, rest := unpackLength(src)
			value.Set(reflect.MakeSlice(t, length, length))
			for i := range length {
				rest = element.unpack(rest, value.Index(i))
			}
			return rest
		},
	}
}

// mapCodec writes the length of a map[string]V, and then each key and its value.
func mapCodec[V any](pack packFunc[V], unpack unpackFunc[V]) codec {
	return codec{
		pack: func(dst []byte, value reflect.Value) []byte {
			dst = packLength(dst, value.Len())
			for key, element := range *pointerTo[map[string]V](value) {
				dst = packString(dst, key)
				dst = pack(dst, element)
			}
			return dst
		},
		unpack: func(src string, value reflect.Value) string {
			length, rest := unpackLength(src)
			entries := make(map[string]V, length)
			for range length {
				var key string
				key, rest = unpackString(rest)
				entries[key], rest = unpack(rest)
			}
			*pointerTo[map[string]V](value) = entries
			return rest
		},
	}
}

// timeCodec writes Unix seconds and nanoseconds. Every time comes back in UTC.
func timeCodec() codec {
	return codec{
		pack: func(dst []byte, value reflect.Value) []byte {
			moment := pointerTo[time.Time](value)
			dst = binary.AppendVarint(dst, moment.Unix())
			return binary.AppendVarint(dst, int64(moment.Nanosecond()))
		},
		unpack: func(src string, value reflect.Value) string {
			seconds, rest := unpackInt(src)
			nanoseconds, rest := unpackInt(rest)
			*pointerTo[time.Time](value) = time.Unix(seconds, nanoseconds).UTC()
			return rest
		},
	}
}

// pointerTo returns a typed pointer to an addressable value. Unlike
// reflect.Value.Interface, it does not copy the value to the heap.
func pointerTo[V any](value reflect.Value) *V {
	pointer, _ := reflect.TypeAssert[*V](value.Addr())
	return pointer
}
