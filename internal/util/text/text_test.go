package text

import (
	"math/rand"
	"strings"
	"testing"
	"testing/quick"
	"unicode/utf8"
)

func TestClean(t *testing.T) {
	for _, tc := range []struct {
		name, in string
		limit    int
		want     string
	}{
		{"plain", "exit 1", 20, "exit 1"},
		{"NUL", "a\x00b", 20, "a\uFFFDb"},
		{"an escaped NUL is text", `a\u0000b`, 20, `a\u0000b`},
		{"invalid UTF-8", "a\xff\xfeb", 20, "a\uFFFDb"},
		{"colours", "\x1b[31mred\x1b[0m", 20, "red"},
		{"window title", "\x1b]0;title\x07ok", 20, "ok"},
		{"CRLF", "a\r\nb\r\n", 20, "a\nb"},
		{"right-to-left override", "a\u202Eb", 20, "ab"},
		{"markup stays text", "<script>", 20, "<script>"},
		{"cut between characters", "ééééé", 8, "éé…"},
		{"megabytes", strings.Repeat("x", 3<<20), 8, "xxxxx…"},
	} {
		if got := Clean(tc.in, tc.limit); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAnyBytesBecomeOneSafeLine(t *testing.T) {
	safe := func(raw []byte, n uint8) bool {
		limit := int(n) + len(cutMark)
		got := Line(string(raw), limit)
		return utf8.ValidString(got) && len(got) <= limit && !strings.ContainsAny(got, "\x00\x1b\n\r\t")
	}
	if err := quick.Check(safe, &quick.Config{MaxCount: 5000, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}
