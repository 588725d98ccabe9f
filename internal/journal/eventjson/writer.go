package eventjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
)

// AppendValue is encoding/json's form of any value, with no HTML escapes: they can
// make text six times its size.
func AppendValue(to []byte, value any) ([]byte, error) {
	buf := bytes.NewBuffer(to)
	enc := json.NewEncoder(buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}

// writer appends the members of objects. A method that starts with "some"
// leaves out a zero value. Whatever is out of the ordinary goes to [Plain].
type writer struct {
	out []byte
	err error
}

func (w *writer) raw(s string) { w.out = append(w.out, s...) }

func (w *writer) key(name string) {
	if w.out[len(w.out)-1] != '{' {
		w.out = append(w.out, ',')
	}
	w.out = append(append(append(w.out, '"'), name...), '"', ':')
}

func (w *writer) plain(value any) {
	var err error
	w.out, err = AppendValue(w.out, value)
	w.err = cmp.Or(w.err, err)
}

func (w *writer) quote(s string) {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			w.plain(s)
			return
		}
	}
	w.out = append(append(append(w.out, '"'), s...), '"')
}

func (w *writer) text(name, s string) {
	w.key(name)
	w.quote(s)
}

func (w *writer) someText(name, s string) {
	if s != "" {
		w.text(name, s)
	}
}

func (w *writer) number(name string, n int64) {
	w.key(name)
	w.out = strconv.AppendInt(w.out, n, 10)
}

func (w *writer) someNumber(name string, n int64) {
	if n != 0 {
		w.number(name, n)
	}
}

func (w *writer) someOptional(name string, n *int) {
	if n != nil {
		w.number(name, int64(*n))
	}
}

func (w *writer) someFlag(name string, on bool) {
	if on {
		w.key(name)
		w.raw("true")
	}
}

func (w *writer) time(name string, t time.Time) {
	w.key(name)
	out, err := t.AppendText(append(w.out, '"'))
	if w.err = cmp.Or(w.err, err); err == nil {
		w.out = append(out, '"')
	}
}

func (w *writer) someTime(name string, t time.Time) {
	if !t.IsZero() {
		w.time(name, t)
	}
}

func (w *writer) amount(f float64) {
	if size := math.Abs(f); size >= 1e-6 && size < 1e21 {
		w.out = strconv.AppendFloat(w.out, f, 'f', -1, 64)
	} else {
		w.plain(f)
	}
}

func someMap[V any](w *writer, name string, m map[string]V, write func(V)) {
	if len(m) == 0 {
		return
	}
	keys := slices.AppendSeq(make([]string, 0, 8), maps.Keys(m))
	slices.Sort(keys)
	w.key(name)
	before := byte('{')
	for _, key := range keys {
		w.out, before = append(w.out, before), ','
		w.quote(key)
		w.raw(":")
		write(m[key])
	}
	w.raw("}")
}

func someObject[T any](w *writer, name string, value *T) {
	if value != nil {
		w.key(name)
		w.plain(value)
	}
}
