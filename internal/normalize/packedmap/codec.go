package packedmap

import (
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
	"time"
)

// codec packs one type. Its bytes never leave the process, so they are no
// stored format and unpack trusts them. Unpacked strings share their memory.
type codec struct {
	pack   func(to []byte, v reflect.Value) []byte
	unpack func(from string, v reflect.Value) (rest string)
}

func codecOf(t reflect.Type) codec {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return timeCodec
	case t == reflect.TypeFor[map[string]string]():
		return mapCodec(packText, unpackText)
	case t == reflect.TypeFor[map[string]float64]():
		return mapCodec(packFloat, unpackFloat)
	case kind == reflect.String:
		return scalar(reflect.Value.String, reflect.Value.SetString, packText, unpackText)
	case kind == reflect.Float64:
		return scalar(reflect.Value.Float, reflect.Value.SetFloat, packFloat, unpackFloat)
	case kind == reflect.Int, kind == reflect.Int64:
		return scalar(reflect.Value.Int, reflect.Value.SetInt, binary.AppendVarint, unpackInt)
	case kind == reflect.Uint64:
		return scalar(reflect.Value.Uint, reflect.Value.SetUint, binary.AppendUvarint, unpackUint)
	case kind == reflect.Bool:
		return scalar(reflect.Value.Bool, reflect.Value.SetBool, packBool, unpackBool)
	case kind == reflect.Pointer:
		return pointerCodec(t)
	case kind == reflect.Slice:
		return sliceCodec(t)
	case kind == reflect.Struct:
		return structCodec(t)
	}
	panic("packedmap: cannot pack " + t.String())
}

func scalar[V any](get func(reflect.Value) V, set func(reflect.Value, V), pack func([]byte, V) []byte, unpack func(string) (V, string)) codec {
	return codec{
		func(to []byte, v reflect.Value) []byte { return pack(to, get(v)) },
		func(from string, v reflect.Value) string {
			value, rest := unpack(from)
			set(v, value)
			return rest
		},
	}
}

// structCodec writes a bit for each field, and then the fields that are not zero.
func structCodec(t reflect.Type) codec {
	fields, bitBytes := make([]codec, t.NumField()), (t.NumField()+7)/8
	for i := range fields {
		if f := t.Field(i); !f.IsExported() && !f.Anonymous {
			panic("packedmap: cannot pack " + t.String() + "." + f.Name)
		}
		fields[i] = codecOf(t.Field(i).Type)
	}
	return codec{
		func(to []byte, v reflect.Value) []byte {
			start := len(to)
			to = append(to, make([]byte, bitBytes)...)
			for i := range fields {
				if field := v.Field(i); !field.IsZero() {
					to[start+i/8] |= 1 << (i % 8)
					to = fields[i].pack(to, field)
				}
			}
			return to
		},
		func(from string, v reflect.Value) string {
			rest := from[bitBytes:]
			for i := range fields {
				if from[i/8]&(1<<(i%8)) != 0 {
					rest = fields[i].unpack(rest, v.Field(i))
				}
			}
			return rest
		},
	}
}

func pointerCodec(t reflect.Type) codec {
	elem := codecOf(t.Elem())
	return codec{
		func(to []byte, v reflect.Value) []byte { return elem.pack(to, v.Elem()) },
		func(from string, v reflect.Value) string {
			v.Set(reflect.New(t.Elem()))
			return elem.unpack(from, v.Elem())
		},
	}
}

func sliceCodec(t reflect.Type) codec {
	if t.Elem().Kind() == reflect.Pointer { // Only a struct's bits can say that a pointer is nil.
		panic("packedmap: cannot pack " + t.String())
	}
	elem := codecOf(t.Elem())
	return codec{
		func(to []byte, v reflect.Value) []byte {
			to = binary.AppendVarint(to, int64(v.Len()))
			for i := range v.Len() {
				to = elem.pack(to, v.Index(i))
			}
			return to
		},
		func(from string, v reflect.Value) string {
			n, rest := unpackInt(from)
			v.Set(reflect.MakeSlice(t, int(n), int(n)))
			for i := range int(n) {
				rest = elem.unpack(rest, v.Index(i))
			}
			return rest
		},
	}
}

// at is a pointer to v. Unlike v.Interface, it copies nothing.
func at[V any](v reflect.Value) *V {
	pointer, _ := reflect.TypeAssert[*V](v.Addr())
	return pointer
}

func mapCodec[V any](pack func([]byte, V) []byte, unpack func(string) (V, string)) codec {
	return codec{
		func(to []byte, v reflect.Value) []byte {
			to = binary.AppendVarint(to, int64(v.Len()))
			for key, value := range *at[map[string]V](v) {
				to = pack(packText(to, key), value)
			}
			return to
		},
		func(from string, v reflect.Value) string {
			n, rest := unpackInt(from)
			m := make(map[string]V, n)
			for range n {
				var key string
				key, rest = unpackText(rest)
				m[key], rest = unpack(rest)
			}
			*at[map[string]V](v) = m
			return rest
		},
	}
}

var timeCodec = codec{
	func(to []byte, v reflect.Value) []byte {
		t := at[time.Time](v)
		return binary.AppendVarint(binary.AppendVarint(to, t.Unix()), int64(t.Nanosecond()))
	},
	func(from string, v reflect.Value) string {
		seconds, rest := unpackInt(from)
		nanos, rest := unpackInt(rest)
		*at[time.Time](v) = time.Unix(seconds, nanos).UTC()
		return rest
	},
}

func packText(to []byte, s string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(s))), s...)
}

func unpackText(from string) (text, rest string) {
	n, rest := unpackUint(from)
	return rest[:n], rest[n:]
}

// packFloat puts the bytes that are zero in a round number where a varint drops them.
func packFloat(to []byte, f float64) []byte {
	return binary.AppendUvarint(to, bits.ReverseBytes64(math.Float64bits(f)))
}

func unpackFloat(from string) (float64, string) {
	n, rest := unpackUint(from)
	return math.Float64frombits(bits.ReverseBytes64(n)), rest
}

func packBool(to []byte, b bool) []byte {
	if b {
		return append(to, 1)
	}
	return append(to, 0)
}

func unpackBool(from string) (bool, string) { return from[0] == 1, from[1:] }

func unpackUint(from string) (n uint64, rest string) {
	for i := 0; ; i++ {
		if n |= uint64(from[i]&0x7f) << (7 * i); from[i] < 0x80 {
			return n, from[i+1:]
		}
	}
}

func unpackInt(from string) (int64, string) {
	n, rest := unpackUint(from)
	return int64(n>>1) ^ -int64(n&1), rest
}
