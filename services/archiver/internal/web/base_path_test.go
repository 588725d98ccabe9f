package web

import (
	"io/fs"
	"regexp"
	"slices"
	"testing"
)

// A view gets the prefix for free as long as it leaves these things to the files that add and remove it.
func TestNoFileGoesAroundTheBasePath(t *testing.T) {
	rules := []struct {
		pattern   *regexp.Regexp
		allowedIn []string
		instead   string
	}{
		{
			pattern:   regexp.MustCompile(`\blocation\.\w|\b(push|replace)State\(|\bwindow\.open\(`),
			allowedIn: []string{"static/lib/base-path.js"},
			instead:   "use currentUrl, pushUrl or replaceUrl of lib/base-path.js",
		},
		{
			pattern:   regexp.MustCompile(`\b(fetch|EventSource)\(`),
			allowedIn: []string{"static/lib/api.js"},
			instead:   "send requests through lib/api.js",
		},
		{
			pattern:   regexp.MustCompile(`\.(href|src) = |setAttribute\('(href|src)'`),
			allowedIn: []string{"static/ui/download.js"}, // Its link leads to a blob.
			instead:   "give the attribute to h()",
		},
		{
			pattern: regexp.MustCompile(`(from |import\(|url\()['"]?/`),
			instead: "use a relative path",
		},
	}

	err := fs.WalkDir(files, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		source, err := files.ReadFile(name)
		for _, rule := range rules {
			found := rule.pattern.Find(source)
			if found != nil && !slices.Contains(rule.allowedIn, name) {
				t.Errorf("%s has %q, which would miss --base-path: %s", name, found, rule.instead)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
