package settings

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// flagValues are the flags of a made-up command.
type flagValues struct {
	cluster    string
	stuckGrace time.Duration
	namespaces []string
	dryRun     bool
	groups     string
}

// group is a row of the made-up command's --groups table.
type group struct {
	Name string `yaml:"name"`
}

func (group) Check() error { return nil }

func checkGroups(list *yaml.Node) error {
	_, err := yamlfile.Decode[group](list)
	return err
}

// applyToCommand parses args, and then applies the environment and a settings file
// with the given content.
func applyToCommand(t *testing.T, file string, args ...string) (flagValues, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "s.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}

	var values flagValues
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String(FileFlag, path, "")
	flags.StringVar(&values.cluster, "cluster", "default", "")
	flags.DurationVar(&values.stuckGrace, "stuck-grace", 0, "")
	flags.StringSliceVar(&values.namespaces, "namespaces", nil, "")
	flags.BoolVar(&values.dryRun, "dry-run", false, "")
	flags.Var(Table{Text: &values.groups, Check: checkGroups}, "groups", "")
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}

	err := Apply(flags, []string{"cluster", "stuck-grace", "namespaces", "dry-run", "groups", "database-url"})
	return values, err
}

func TestFlagsWinThenTheEnvironmentThenTheFile(t *testing.T) {
	t.Setenv("TASKWIRE_CLUSTER", "env")
	t.Setenv("TASKWIRE_STUCK_GRACE", "2s")
	// The file is as Windows saves it: with a byte order mark, and CRLF.
	const file = "\uFEFFcluster: file\r\n" +
		"stuck-grace: 3s\r\n" +
		"namespaces: [a, b]\r\n" +
		"dry-run: yes\r\n" +
		"database-url: for another command\r\n"

	got, err := applyToCommand(t, file, "--cluster=flag")

	want := flagValues{cluster: "flag", stuckGrace: 2 * time.Second, namespaces: []string{"a", "b"}, dryRun: true}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestATableMayUseAnAnchorFromOutsideIt(t *testing.T) {
	got, err := applyToCommand(t, "cluster: &name prod\ngroups: [{name: *name}]")
	if want := "- name: prod\n"; err != nil || got.groups != want {
		t.Errorf("got %q, %v; want %q", got.groups, err, want)
	}
}

func TestABadFileIsRefusedWithItsLineAndTheFix(t *testing.T) {
	tests := []struct{ file, want string }{
		{
			file: "cluster: a\nstuckGrace: 1s",
			want: `s.yaml:2: there is no setting "stuckGrace": did you mean "stuck-grace"?`,
		},
		{
			file: "stuck-grace: 120",
			want: `s.yaml:1: stuck-grace: "120" is not a duration: write it like 90s, 2m or 7d`,
		},
		{file: "cluster: [a, b]", want: "s.yaml:1: cluster takes one value"},
		{file: "cluster: a\ncluster: b", want: "s.yaml:2: cluster is already set on line 1"},
		{file: "cluster: a\n---\ncluster: b", want: "s.yaml:3: cluster is already set on line 1"},
		{file: "groups:\n- name: a\n- nam: b", want: `s.yaml:3: groups: there is no key "nam"`},
		{file: "- cluster", want: "s.yaml:1: expected settings"},
		{file: "cluster: a\n\tb: c", want: "is not valid YAML: line 2"},
	}
	for _, test := range tests {
		_, err := applyToCommand(t, test.file)
		if !usage.Is(err) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %q", test.file, err, test.want)
		}
	}
}
