package cli

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// run runs a command in this process.
func run(args ...string) commandResult {
	var stdout, stderr strings.Builder
	status := Main(args, strings.NewReader(""), &stdout, &stderr)
	return commandResult{status: status, stdout: stdout.String(), stderr: stderr.String()}
}

// startEmptyArchiver returns the address of a server that answers every request with an empty list.
func startEmptyArchiver(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"items": []}`))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestTheVersionFlagPrintsWhatTheCommandDoes(t *testing.T) {
	got, want := run("--version"), run("version")
	if got != want || got.status != exitOK || !strings.HasPrefix(got.stdout, "taskwire ") {
		t.Errorf("--version gave %s, and version gave %s", got, want)
	}
}

func TestOnlyServicesListTheFlagsForCreatingTheStream(t *testing.T) {
	for command, wantListed := range map[string]bool{
		"tail": false, "silence": false, "silence add": false, "rules test": false, "check": false,
		"watcher": true, "archiver": true, "notifier": true, "up": true,
	} {
		help := run(strings.Fields(command + " --nats-replicas 1 --retention 1h --retention-bytes 9999 --help")...)
		if help.status != exitOK {
			t.Errorf("%s refuses the flags: %s", command, help)
		}
		if listed := strings.Contains(help.stdout, "if it has to be created"); listed != wantListed {
			t.Errorf("%s lists the flags: %t", command, listed)
		}
	}
}

func TestASilenceHasAnAuthorWithoutTheVariableUSER(t *testing.T) {
	t.Setenv("USER", "ada")
	if got := loginName(); got != "ada" {
		t.Errorf("with $USER, the author is %q", got)
	}
	t.Setenv("USER", "")
	if loginName() == "" {
		t.Error("without $USER, there is no author")
	}
}

func TestTasksSuggestsTheCauseThatWasMeant(t *testing.T) {
	result := run("tasks", "--server", startEmptyArchiver(t), "--cause", "oom")
	if result.status != exitOK || !strings.Contains(result.stderr, "Did you mean oom_killed?") {
		t.Error(result)
	}
}

func TestWhySaysWhichFlagsNeedFiles(t *testing.T) {
	server := startEmptyArchiver(t)

	result := run("why", "train", "--server", server, "--hide-error-text")
	if result.status != exitBadUsage || !strings.Contains(result.stderr, "--hide-error-text works only with --from") {
		t.Errorf("with --hide-error-text, %s", result)
	}
	result = run("why", "train", "--server", server, "--labels", "team")
	if !strings.Contains(result.stderr, "--labels has no effect") || !strings.Contains(result.stderr, "no task") {
		t.Errorf("with --labels, %s", result)
	}

	// The environment can be the watcher's too.
	t.Setenv("TASKWIRE_HIDE_ERROR_TEXT", "true")
	result = run("why", "train", "--server", server)
	if strings.Contains(result.stderr, "hide-error-text") || !strings.Contains(result.stderr, "no task") {
		t.Errorf("with the variable, %s", result)
	}
}
