package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/util/usage"
)

func apply(t *testing.T, file string, args ...string) (string, error) {
	path := filepath.Join(t.TempDir(), "s.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String(FileFlag, path, "")
	cluster, grace, namespaces, dry := flags.String("cluster", "default", ""), flags.Duration("stuck-grace", 0, ""), flags.StringSlice("namespaces", nil, ""), flags.Bool("dry-run", false, "")
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	err := Apply(flags, []string{"cluster", "stuck-grace", "namespaces", "dry-run", "database-url"})
	return fmt.Sprint(*cluster, " ", *grace, *namespaces, *dry), err
}

func TestFlagsWinThenTheEnvironmentThenTheFile(t *testing.T) {
	t.Setenv("TASKWIRE_CLUSTER", "env")
	t.Setenv("TASKWIRE_STUCK_GRACE", "2s")
	got, err := apply(t, "\uFEFFcluster: file\r\nstuck-grace: 3s\r\nnamespaces: [a, b]\r\ndry-run: yes\r\ndatabase-url: for another command\r\n", "--cluster=flag")
	if want := "flag 2s [a b] true"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestABadFileIsRefusedWithItsLineAndTheFix(t *testing.T) {
	for file, want := range map[string]string{
		"cluster: a\nstuckGrace: 1s": `s.yaml:2: there is no setting "stuckGrace": did you mean "stuck-grace"?`,
		"stuck-grace: 120":           `s.yaml:1: stuck-grace: "120" is not a duration: write it like 90s or 2m`,
		"cluster: [a, b]":            "s.yaml:1: cluster takes one value",
		"cluster: a\ncluster: b":     "s.yaml:2: cluster is already set on line 1",
		"- cluster":                  "s.yaml:1: expected settings",
		"cluster: a\n\tb: c":         "is not valid YAML: line 2",
	} {
		if _, err := apply(t, file); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}
