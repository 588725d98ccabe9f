package eventjson

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
)

// encoding/json writes a float with an exponent if its size is outside this range.
const (
	minPlainFloat = 1e-6
	maxPlainFloat = 1e21
)

// typicalMapKeys lets the keys of most maps be sorted on the stack.
const typicalMapKeys = 8

// writer appends JSON to a buffer.
//
// A method that takes a name writes one member of an object. If it starts with "optional",
// it writes nothing for a zero value, as the omitempty and omitzero tags do. Only the common
// cases are written here. The rest, such as a string that needs escapes, go to [AppendValue].
type writer struct {
	buf []byte
	// err is the first error. Writing goes on after it, so callers check only at the end.
	err error
}

func (w *writer) keepFirstError(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *writer) raw(text string) { w.buf = append(w.buf, text...) }

// comma writes a comma, unless the next member is the first of its object.
func (w *writer) comma() {
	if w.buf[len(w.buf)-1] != '{' {
		w.buf = append(w.buf, ',')
	}
}

// key starts a member. The name must need no escapes.
func (w *writer) key(name string) {
	w.comma()
	buf := append(w.buf, '"')
	buf = append(buf, name...)
	w.buf = append(buf, '"', ':')
}

func (w *writer) beginObject(name string) {
	w.key(name)
	w.raw("{")
}

func (w *writer) endObject() { w.raw("}") }

// anyValue writes a value the slow way, with encoding/json.
func (w *writer) anyValue(value any) {
	var err error
	w.buf, err = AppendValue(w.buf, value)
	w.keepFirstError(err)
}

func (w *writer) stringValue(value string) {
	if mayNeedEscapes(value) {
		w.anyValue(value)
		return
	}
	buf := append(w.buf, '"')
	buf = append(buf, value...)
	w.buf = append(buf, '"')
}

// mayNeedEscapes reports whether text has a quote, a backslash, or anything but printable ASCII.
func mayNeedEscapes(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return true
		}
	}
	return false
}

func (w *writer) floatValue(value float64) {
	if size := math.Abs(value); size >= minPlainFloat && size < maxPlainFloat {
		w.buf = strconv.AppendFloat(w.buf, value, 'f', -1, 64)
		return
	}
	w.anyValue(value)
}

func (w *writer) string(name, value string) {
	w.key(name)
	w.stringValue(value)
}

func (w *writer) int(name string, value int64) {
	w.key(name)
	w.buf = strconv.AppendInt(w.buf, value, 10)
}

func (w *writer) uint(name string, value uint64) {
	w.key(name)
	w.buf = strconv.AppendUint(w.buf, value, 10)
}

func (w *writer) time(name string, value time.Time) {
	w.key(name)
	buf, err := value.AppendText(append(w.buf, '"'))
	if err != nil {
		w.keepFirstError(err)
		return
	}
	w.buf = append(buf, '"')
}

func (w *writer) optionalString(name, value string) {
	if value != "" {
		w.string(name, value)
	}
}

func (w *writer) optionalInt(name string, value int64) {
	if value != 0 {
		w.int(name, value)
	}
}

// optionalIntPointer leaves out nil, but writes a pointer to zero.
func (w *writer) optionalIntPointer(name string, value *int) {
	if value != nil {
		w.int(name, int64(*value))
	}
}

func (w *writer) optionalBool(name string, value bool) {
	if value {
		w.key(name)
		w.raw("true")
	}
}

func (w *writer) optionalTime(name string, value time.Time) {
	if !value.IsZero() {
		w.time(name, value)
	}
}

// optionalMap writes a map with its keys sorted, as encoding/json does. Like optionalValue,
// it is a function because a method cannot have type parameters.
func optionalMap[V any](w *writer, name string, values map[string]V, writeValue func(V)) {
	if len(values) == 0 {
		return
	}
	keys := slices.AppendSeq(make([]string, 0, typicalMapKeys), maps.Keys(values))
	slices.Sort(keys)

	w.beginObject(name)
	for _, key := range keys {
		w.comma()
		w.stringValue(key)
		w.raw(":")
		writeValue(values[key])
	}
	w.endObject()
}

// optionalValue writes what value points to with encoding/json, unless value is nil.
func optionalValue[T any](w *writer, name string, value *T) {
	if value != nil {
		w.key(name)
		w.anyValue(value)
	}
}
