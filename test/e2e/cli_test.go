package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
)

func TestAWrongSettingExitsWith2AndIsNamed(t *testing.T) {
	t.Parallel()
	broken := filepath.Join(t.TempDir(), "broken")
	must(0, os.WriteFile(broken, []byte("clusters: 7"), 0o600))(t)
	for args, want := range map[string]string{
		"watcher --kubeconfig /no/such/file":      "--kubeconfig: ",
		"watcher --kubeconfig " + broken:          "--kubeconfig: ",
		"watcher":                                 "--kubeconfig: no cluster is configured",
		"watcher --context nope":                  "--context: ",
		"watcher --cluster Prod":                  "--cluster: ",
		"watcher --selector a=b=c":                "--selector: ",
		"watcher --node-selector (":               "--node-selector: ",
		"watcher --namespaces ml,a.b":             "--namespaces: ",
		"watcher --nats-url http://u:s3cret@host": "--nats-url ",
		"archiver": "--database-url",
		"archiver --database-url mysql://u:s3cret@db": "--database-url",
		"notifier --webhook-url ftp://s3cret":         "--webhook-url ",
		"notifier --scheduling-grace 2":               "--scheduling-grace: \"2\" is not a duration",
		"notifier --config " + broken:                 `did you mean "cluster"`,
		"notifier --no-such-flag":                     "--no-such-flag",
		"up --demo --nats-listen nowhere":             "--nats-listen: ",
		"up --demo --data-dir " + broken:              "--data-dir: ",
	} {
		p := launch(t, strings.Fields(args)...)
		if code := p.Wait(); code != 2 || !strings.Contains(p.Stderr(), want) || strings.Contains(p.Stderr(), "s3cret") {
			t.Errorf("%s: exit %d: %s", args, code, p.Stderr())
		}
	}
}

func TestReplayPrintsWhatItCanAndNamesTheLineThatItCannotRead(t *testing.T) {
	t.Parallel()
	recording := must(os.ReadFile(corpus.Load(t, "termination-message-binary").Path))(t)
	cut := filepath.Join(t.TempDir(), "cut.json")
	must(0, os.WriteFile(cut, recording[:len(recording)-20], 0o600))(t)
	p := testenv.Start(t, "replay", cut)
	if code := p.Wait(); code != 1 || !strings.Contains(p.Stderr(), "cut.json:") || !strings.Contains(p.Stderr(), "cut off") {
		t.Errorf("exit %d: %s", code, p.Stderr())
	}
	if out := p.Stdout(); !strings.Contains(out, "alert.opened") || strings.ContainsAny(out, "\x00\x1b") {
		t.Errorf("printed:\n%s", out)
	}
}
