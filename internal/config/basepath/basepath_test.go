package basepath

import (
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/util/usage"
)

func TestAPrefixLosesItsLastSlash(t *testing.T) {
	for value, want := range map[string]string{
		"":                 "",
		"/":                "",
		"/taskwire":        "/taskwire",
		"/tools/taskwire/": "/tools/taskwire",
		" /~ML/v1.2_a-b\n": "/~ML/v1.2_a-b",
	} {
		if got, err := Parse(value); got != want || err != nil {
			t.Errorf("%q gave %q and %v, want %q", value, got, err, want)
		}
	}
}

func TestWhatIsNoPathIsRefusedWithTheRightForm(t *testing.T) {
	for _, value := range []string{
		"tools/taskwire", "https://ada:hush@example.com/taskwire", "//example.com", "//", "/a//b", "/a/../b", "/.",
		"/a b", "/a?b=c", "/a#b", "/a%2Fb", "/{id}", "/a/*", `/a"b`, `\tools`,
	} {
		_, err := Parse(value)
		if !usage.Is(err) || !strings.Contains(err.Error(), "like /tools/taskwire") {
			t.Errorf("%q gave %v", value, err)
		} else if strings.Contains(err.Error(), "hush") {
			t.Errorf("the error shows a password: %v", err)
		}
	}
}
