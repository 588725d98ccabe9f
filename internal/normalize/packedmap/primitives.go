package packedmap

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// packFunc appends a value to dst.
type packFunc[V any] func(dst []byte, value V) []byte

// unpackFunc reads a value from the start of src, and returns it with the rest of src.
type unpackFunc[V any] func(src string) (value V, rest string)

// packString writes the length, and then the bytes as they are. Map.MayContain
// relies on that.
func packString(dst []byte, s string) []byte {
	return append(packLength(dst, len(s)), s...)
}

func unpackString(src string) (s, rest string) {
	length, rest := unpackLength(src)
	return rest[:length], rest[length:]
}

func packLength(dst []byte, length int) []byte {
	return binary.AppendUvarint(dst, uint64(length))
}

func unpackLength(src string) (length int, rest string) {
	n, rest := unpackUint(src)
	return int(n), rest
}

// packFloat writes a float's bytes in reverse, as a varint. The low bytes of a round
// number such as 8 or 0.5 are zero, and reversed they are the ones that a varint drops.
func packFloat(dst []byte, f float64) []byte {
	return binary.AppendUvarint(dst, bits.ReverseBytes64(math.Float64bits(f)))
}

func unpackFloat(src string) (f float64, rest string) {
	reversed, rest := unpackUint(src)
	return math.Float64frombits(bits.ReverseBytes64(reversed)), rest
}

func packBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func unpackBool(src string) (b bool, rest string) {
	return src[0] == 1, src[1:]
}

// In a varint, each byte holds seven bits of the number, the lowest first. Its top
// bit says that another byte follows.
const (
	varintBitsPerByte = 7
	varintValueMask   = 0x7f
	varintContinues   = 0x80
)

// unpackUint reads what binary.AppendUvarint wrote. binary.Uvarint cannot be used,
// because it takes a []byte and src is a string.
func unpackUint(src string) (n uint64, rest string) {
	for i := 0; ; i++ {
		n |= uint64(src[i]&varintValueMask) << (varintBitsPerByte * i)
		if src[i] < varintContinues {
			return n, src[i+1:]
		}
	}
}

// unpackInt reads what binary.AppendVarint wrote, which keeps the sign in the
// lowest bit ("zig-zag" encoding).
func unpackInt(src string) (n int64, rest string) {
	zigzag, rest := unpackUint(src)
	n = int64(zigzag >> 1)
	if zigzag&1 != 0 {
		n = ^n
	}
	return n, rest
}
