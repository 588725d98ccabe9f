package rules

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/util/usage"
)

func TestAMistakeIsRefusedWithItsLineAndTheNearestRightName(t *testing.T) {
	// Valid beginnings of a file, which the cases add to.
	const (
		sink = "sinks:\n- {name: team, type: slack, url: {env: A}}\n"
		rule = "rules:\n- name: mine\n  on: pod\n"
	)
	tests := []struct{ file, want string }{
		{file: `routes: [{name: r, sinks: [], match: 'pod.name == "x"'}]`, want: `:1: an alert has no pod`},
		{
			file: `routes: [{name: r, sinks: [], match: 'alert.rule == "crashloop"'}]`,
			want: `did you mean "crash-loop"?`,
		},
		{file: rule + `  match: cause.fault == "infra"`, want: `did you mean "infrastructure"?`},
		{file: rule + `  match: user == "ada"`, want: `did you mean "task.user"?`},
		{file: rule + `  match: kind == "Pod"`, want: `did you mean "pod"?`},
		{file: "rule: []", want: `:1: there is no key "rule": did you mean "rules"?`},
		{file: rule + "  severty: info", want: `:4: there is no key "severty": did you mean "severity"?`},
		{file: rule + "  severity: warn", want: `:4: there is no severity "warn": did you mean "warning"?`},
		{file: rule + "  match: cause.cod == 'x'", want: `:4: there is no field "cod": did you mean "code"?`},
		{
			file: rule + "  match: pod.containers.exists(c, c.imag == '')",
			want: `:4: there is no field "imag": did you mean "image"?`,
		},
		{
			file: rule + "  match: cause.code == 'oomkilled'",
			want: `:4: there is no cause.code "oomkilled": did you mean "oom_killed"?`,
		},
		{
			file: rule + "  match: namespce == 'ml'",
			want: `:4: there is nothing named "namespce": did you mean "namespace"?`,
		},
		{file: rule + "  match: pod.name", want: `:4: the expression gives string, where bool is needed`},
		{file: rule + "  match: pod.name.matches('(')", want: `:4: invalid matches argument`},
		{
			file: rule + "  match: has(labels.team)",
			want: `:4: has() cannot test a map's keys: write "team" in labels`,
		},
		{file: rule + "  match: !initial", want: `:4: YAML reads a leading "!" as a tag`},
		{file: rule + "  match:", want: `:4: the value is missing`},
		{file: rule + "  match: node == null", want: `:4: nothing is ever null`},
		{file: rule + "  wait: 5", want: `:4: "5" is not a duration`},
		{file: rule + "  on: task", want: `:4: on is already set on line 3`},
		{file: rule + "  wait: 2h\n  expire: 1h", want: `:2: what matches expires after 1h0m0s`},
		{
			file: "rules:\n- {name: mine, on: pod.faild}",
			want: `:2: there is no event "pod.faild": did you mean "pod.failed"?`,
		},
		{file: "rules:\n- {name: crashloop, disabled: true}", want: `did you mean "crash-loop"?`},
		{
			file: sink + "routes:\n- name: a\n  sinks:\n  - team\n  - taem",
			want: `:7: there is no sink "taem": did you mean "team"?`,
		},
		{file: sink + "routes:\n- {name: a}", want: `:4: a route needs sinks`},
		{
			file: sink + "- {name: team, type: slack, url: {env: A}}",
			want: `:3: sink team is already defined on line 2`,
		},
		{file: "sinks:\n- {name: a, type: slak}", want: `:2: there is no sink type "slak": did you mean "slack"?`},
		{
			file: "sinks:\n- {name: a, type: telegram, token: {env: A}}",
			want: `:2: sink a, of type telegram, needs channel`,
		},
		{file: "sinks:\n- {name: a, type: slack, url: 'https://s3cret/'}", want: `:2: this value is a secret`},
		{file: "rules:\n- {name: stuck, on: []}", want: `:2: "on" is empty: to turn the built-in rule stuck off`},
		{file: "rules:\n- {name: mine, on: []}", want: `:2: a new rule needs its events`},
		{file: "rules: [", want: "is not valid YAML"},
		{file: "rules:\n- {name: mine, on: log}", want: `:2: there is no event "log"`},
		{file: "rules:\n- {name: mine, on: alert.opened}", want: `:2: there is no event "alert.opened"`},
		{file: "rules:\n- {name: mine, on: watcher.heartbeat}", want: `:2: there is no event "watcher.heartbeat"`},
	}
	for _, test := range tests {
		_, err := Parse("rules.yaml", []byte(test.file))
		if !usage.Is(err) {
			t.Errorf("%s\ngave %v\nwant a usage error", test.file, err)
			continue
		}
		message := err.Error()
		if !strings.HasPrefix(message, "rules.yaml") || !strings.Contains(message, test.want) {
			t.Errorf("%s\ngave %s\nwant the file's name and %s", test.file, message, test.want)
		}
		if strings.Contains(message, "s3cret") {
			t.Errorf("%s\ngave %s\nwhich quotes the secret", test.file, message)
		}
	}
}

func TestTheBuiltInRulesAreAValidRulesFile(t *testing.T) {
	got, want := len(mustParse(t, BuiltinText).Rules), len(Builtin().Rules)
	if got != want {
		t.Errorf("got %d rules, want %d", got, want)
	}
}

func TestChangingABuiltInRuleKeepsItsPlaceAndLeavesTheOriginalAlone(t *testing.T) {
	changed := mustParse(t, "rules: [{name: stuck, wait: 1d}]")

	if got := changed.Rule("stuck").Wait; got != (Wait{For: 24 * time.Hour}) {
		t.Errorf("the changed rule waits %+v", got)
	}
	if got, want := changed.Rank("stuck"), Builtin().Rank("stuck"); got != want {
		t.Errorf("the changed rule is at %d, want %d", got, want)
	}
	if got := Builtin().Rule("stuck").Wait; got.Flag != StuckGrace {
		t.Errorf("the original waits %+v", got)
	}
}

func TestAnchorsDocumentsAndWindowsFiles(t *testing.T) {
	const file = "\ufeffroutes: [{name: a, sinks: b}]\r\n" +
		"---\r\n" +
		"sinks:\r\n" +
		"- &a {name: a, type: slack-bot, token: {env: T}, channel: x}\r\n" +
		"- {<<: *a, name: b}\r\n" +
		"---\r\n"
	set := mustParse(t, file)

	merged := set.Sink("b")
	if merged == nil || merged.Channel != "x" || merged.Token.Env != "T" {
		t.Errorf("sink b is %+v, want the channel and token of sink a", merged)
	}
	if len(set.Routes) != 1 {
		t.Errorf("got %d routes, want 1", len(set.Routes))
	}
}

func TestASecretsFileIsBesideTheRulesAndAMissingVariableIsNamed(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "token"), []byte("s3cret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const file = "sinks: [{name: a, type: webhook, token: {file: token}, url: {env: NO_SUCH_VARIABLE}}]"
	set, err := Parse(filepath.Join(dir, "rules.yaml"), []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	sink := set.Sinks[0]

	if token, err := sink.Token.Read(); token != "s3cret" || err != nil {
		t.Errorf("got the token %q, %v", token, err)
	}
	if _, err := sink.URL.Read(); err == nil || !strings.Contains(err.Error(), "NO_SUCH_VARIABLE") {
		t.Errorf("got %v, want an error that names the variable", err)
	}
}

func FuzzParse(f *testing.F) {
	example, err := os.ReadFile(exampleFile)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(example)
	f.Add([]byte("rules: &a [{<<: *a, name: x, on: pod, group: labels.a, match: 'size(pod.name) in [1]'}]"))

	f.Fuzz(func(t *testing.T, content []byte) {
		set, err := Parse("f", content)
		if err == nil {
			set.Match(&Input{Event: podFailure()})
		} else if !usage.Is(err) {
			t.Errorf("%v is not a usage error", err)
		}
	})
}

func TestAnEmailSinkCanChooseHowItLogsIn(t *testing.T) {
	const sink = "sinks: [{name: a, type: email, server: 's:25', from: a@b, to: c@d, "
	set, err := Parse("r.yaml", []byte(sink+"username: u, auth: LOGIN}]"))
	if err != nil || set.Sinks[0].Auth != "login" {
		t.Errorf("got %+v, %v", set, err)
	}
	for keys, want := range map[string]string{
		"username: u, auth: plane": `did you mean "plain"?`,
		"auth: plain":              "has auth, and so needs a username",
	} {
		if _, err := Parse("r.yaml", []byte(sink+keys+"}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}

// Compiling is slow, and a small file can repeat a long expression hundreds of times by an alias.
func TestARepeatedExpressionIsCompiledOnce(t *testing.T) {
	set, err := Parse("r.yaml", []byte(`
rules: [{name: a, on: pod.failed, match: &m 'namespace == "ml"'}, {name: b, on: pod.failed, match: *m}]
routes: [{name: a, sinks: [], match: *m}, {name: b, sinks: [], match: *m}]`))
	if err != nil {
		t.Fatal(err)
	}
	if set.Rules[0].match != set.Rules[1].match || set.Routes[0].match != set.Routes[1].match {
		t.Error("the expression was compiled again")
	}
}
