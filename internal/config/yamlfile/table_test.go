package yamlfile

import (
	"errors"
	"testing"
	"time"
)

type testRow struct {
	Name  string        `yaml:"name"`
	Match Pattern       `yaml:"match"`
	Wait  time.Duration `yaml:"wait"`
	Steps []struct {
		Path string `yaml:"path"`
	} `yaml:"steps"`
}

func (r testRow) Check() error {
	if r.Name == "" {
		return errors.New("the row needs a name")
	}
	return nil
}

func TestParseReadsRows(t *testing.T) {
	rows, err := Parse[testRow]("- {name: a, match: '^x+$', wait: 2m, steps: &steps [{path: p}]}\n" +
		"- {name: b, steps: *steps}")
	if err != nil || len(rows) != 2 {
		t.Fatalf("got %+v, %v", rows, err)
	}
	if first := rows[0]; !first.Match.MatchString("xx") || first.Wait != 2*time.Minute {
		t.Errorf("the first row is %+v", first)
	}
	if second := rows[1]; second.Match.Regexp != nil || second.Steps[0].Path != "p" {
		t.Errorf("the second row is %+v", second)
	}
}

func TestARowsOwnKeyWinsOverAMergedOneAndAnEarlierMergeOverALater(t *testing.T) {
	rows, err := Parse[testRow]("- &a {name: a, wait: 2d}\n- &b {<<: *a, name: b, wait: 1s, match: x}\n" +
		"- {name: c, <<: [*a, *b]}")
	if err != nil {
		t.Fatal(err)
	}
	if got := rows[2]; got.Name != "c" || got.Wait != 48*time.Hour || !got.Match.MatchString("x") {
		t.Errorf("the last row is %+v", got)
	}
}

func TestEmptyTextHasNoRows(t *testing.T) {
	for _, text := range []string{"", "# only a comment\n", "[]"} {
		if rows, err := Parse[testRow](text); err != nil || len(rows) != 0 {
			t.Errorf("%q: got %v, %v", text, rows, err)
		}
	}
}

func TestParseRefusesAMistakeWithItsLine(t *testing.T) {
	const row = "- name: a\n"
	tests := []struct{ text, want string }{
		{text: "name: a", want: "line 1: expected a list, each entry starting with a dash"},
		{text: row + "- b", want: "line 2: expected keys and values; the keys are name, match, wait, steps"},
		{text: row + "- wait: 1s", want: "line 2: the row needs a name"},
		{text: row + "  mach: x", want: `line 2: there is no key "mach": did you mean "match"?`},
		{text: row + "  name: b", want: "line 2: name is already set on line 1"},
		{text: row + "  <<: {wiat: 1s}", want: `line 2: there is no key "wiat"`},
		{text: row + "  <<: 3", want: `line 2: "<<" takes a mapping`},
		{text: "- name: {a: 1, a: 2}", want: "line 1: expected one value"},
		{text: row + "  wait: soon", want: `line 2: "soon" is not a valid duration`},
		{text: row + "  steps: p", want: "line 2: expected a list, like [a, b]"},
		{text: row + "  steps:\n  - pth: p", want: `line 3: there is no key "pth"`},
		{text: row + "  match: [a-z]", want: "line 2: expected a regular expression"},
		{text: row + "  match: '('", want: `line 2: "(" is not a regular expression: missing closing )`},
		{text: row + "  match: @", want: "yaml: line 2:"},
	}
	for _, test := range tests {
		_, err := Parse[testRow](test.text)
		wantError(t, test.text, err, test.want)
	}
}
