package text

import (
	"math/rand"
	"strings"
	"testing"
	"testing/quick"
	"unicode/utf8"
)

func TestClean(t *testing.T) {
	tests := []struct {
		name  string
		text  string
		limit int
		want  string
	}{
		{name: "ordinary text", text: "exit 1", limit: 20, want: "exit 1"},
		{name: "NUL", text: "a\x00b", limit: 20, want: "a\uFFFDb"},
		{name: "an escaped NUL is text", text: `a\u0000b`, limit: 20, want: `a\u0000b`},
		{name: "invalid UTF-8", text: "a\xff\xfeb", limit: 20, want: "a\uFFFDb"},
		{name: "colours", text: "\x1b[31mred\x1b[0m", limit: 20, want: "red"},
		{name: "window title", text: "\x1b]0;title\x07ok", limit: 20, want: "ok"},
		{name: "CRLF", text: "a\r\nb\r\n", limit: 20, want: "a\nb"},
		{name: "right-to-left override", text: "a\u202Eb", limit: 20, want: "ab"},
		{name: "markup stays text", text: "<script>", limit: 20, want: "<script>"},
		{name: "cut between characters", text: "ééééé", limit: 8, want: "éé…"},
		{name: "megabytes", text: strings.Repeat("x", 3<<20), limit: 8, want: "xxxxx…"},
	}
	for _, test := range tests {
		if got := Clean(test.text, test.limit); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestAnyBytesBecomeOneSafeLine(t *testing.T) {
	becomesSafeLine := func(raw []byte, room uint8) bool {
		limit := int(room) + len(ellipsis) // A limit must have room for the ellipsis.
		got := Line(string(raw), limit)

		hasControl := strings.ContainsAny(got, "\x00\x1b\n\r\t")
		return utf8.ValidString(got) && len(got) <= limit && !hasControl
	}

	config := &quick.Config{MaxCount: 5000, Rand: rand.New(rand.NewSource(1))}
	if err := quick.Check(becomesSafeLine, config); err != nil {
		t.Error(err)
	}
}
