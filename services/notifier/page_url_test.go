package notifier

import (
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/util/usage"
)

func TestLinksHaveTheBasePathOnce(t *testing.T) {
	for _, test := range []struct{ webURL, basePath, want string }{
		{webURL: "", basePath: "/tw", want: ""},
		{webURL: "https://example.com/tw", basePath: "", want: "https://example.com/tw"},
		{webURL: "https://example.com", basePath: "/tw/", want: "https://example.com/tw"},
		{webURL: "https://example.com/tw/", basePath: "/tw", want: "https://example.com/tw"},
	} {
		got, err := Config{WebURL: test.webURL, BasePath: test.basePath}.pageURL()
		if got != test.want || err != nil {
			t.Errorf("%+v: got %q and %v", test, got, err)
		}
	}

	_, err := Config{WebURL: "https://example.com/other", BasePath: "/tw"}.pageURL()
	if !usage.Is(err) || !strings.Contains(err.Error(), "like https://example.com/tw") {
		t.Errorf("two different paths gave %v", err)
	}
}
