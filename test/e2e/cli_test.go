package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
)

func TestAWrongSettingExitsWith2AndIsNamed(t *testing.T) {
	t.Parallel()
	// This file is not a valid kubeconfig, not valid settings and not a directory.
	badFile := tempFile(t, "broken", "clusters: 7")

	tests := []struct{ command, want string }{
		{command: "watcher --kubeconfig /no/such/file", want: "--kubeconfig: "},
		{command: "watcher --kubeconfig " + badFile, want: "--kubeconfig: "},
		{command: "watcher", want: "--kubeconfig: no cluster is configured"},
		{command: "watcher --context nope", want: "--context: "},
		{command: "watcher --cluster Prod", want: "--cluster: "},
		{command: "watcher --selector a=b=c", want: "--selector: "},
		{command: "watcher --node-selector (", want: "--node-selector: "},
		{command: "watcher --namespaces ml,a.b", want: "--namespaces: "},
		{command: "watcher --nats-url http://u:" + secret + "@host", want: "--nats-url "},

		{command: "archiver", want: "--database-url"},
		{command: "archiver --database-url mysql://u:" + secret + "@db", want: "--database-url"},

		{command: "notifier --webhook-url ftp://" + secret, want: "--webhook-url "},
		{command: "notifier --scheduling-grace 2", want: `--scheduling-grace: "2" is not a duration`},
		{command: "notifier --config " + badFile, want: `did you mean "cluster"`},
		{command: "notifier --no-such-flag", want: "--no-such-flag"},

		{command: "up --demo --nats-listen nowhere", want: "--nats-listen: "},
		{command: "up --demo --data-dir " + badFile, want: "--data-dir: "},
	}
	for _, test := range tests {
		process := launch(t, strings.Fields(test.command)...)
		code := process.Wait()
		stderr := process.Stderr()

		if code != exitUsage || !strings.Contains(stderr, test.want) {
			t.Errorf("%s: exit %d, want %d and %q: %s", test.command, code, exitUsage, test.want, stderr)
		}
		if strings.Contains(stderr, secret) {
			t.Errorf("%s printed the secret: %s", test.command, stderr)
		}
	}
}

func TestReplayPrintsWhatItCanAndNamesTheLineThatItCannotRead(t *testing.T) {
	t.Parallel()
	// The recording has binary data in a termination message. Its last line loses its end.
	recording := must(os.ReadFile(corpus.Load(t, "termination-message-binary").Path))(t)
	truncated := tempFile(t, "cut.json", string(recording[:len(recording)-20]))

	replay := testenv.Start(t, "replay", truncated)
	code := replay.Wait()

	stderr := replay.Stderr()
	if code != exitFailure || !strings.Contains(stderr, "cut.json:") || !strings.Contains(stderr, "cut off") {
		t.Errorf("exit %d: %s", code, stderr)
	}
	stdout := replay.Stdout()
	if !strings.Contains(stdout, "alert.opened") {
		t.Errorf("replay printed no alert:\n%s", stdout)
	}
	if strings.ContainsAny(stdout, "\x00\x1b") {
		t.Errorf("replay printed control characters: %q", stdout)
	}
}
