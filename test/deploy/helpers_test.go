package deploy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

// The exit codes of a taskwire command.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2 // A setting is wrong.
)

// apiToken is the archiver's token, in the tests that give it one.
const apiToken = "a-token-of-the-operators"

// noError ends the test if err is not nil.
func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is noError for a call that also returns a value: data := must(os.ReadFile(path))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		noError(t, err)
		return value
	}
}

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return stdout
}

// findTool finds or installs a program as `make tools` does, and returns its path.
func findTool(name string) (string, error) {
	cmd := exec.Command("../../scripts/ensure-" + name)
	cmd.Stderr = os.Stderr
	path, err := cmd.Output()
	return strings.TrimSpace(string(path)), err
}

// runTaskwire runs a command to its end, and checks its exit code. It returns all that the command printed, with
// each run of white space turned into one space, so that the widths of columns do not matter.
func runTaskwire(t *testing.T, wantCode int, env []string, args ...string) string {
	t.Helper()
	process := testenv.StartEnv(t, env, args...)
	code := process.Wait()

	printed := process.Stdout() + process.Stderr()
	if code != wantCode {
		t.Errorf("%s: exit %d, want %d:\n%s", args, code, wantCode, printed)
	}
	return strings.Join(strings.Fields(printed), " ")
}

// checkContains checks that text contains every one of the phrases.
func checkContains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in: %s", phrase, text)
		}
	}
}

// awaitText calls read until its result contains want.
func awaitText(t *testing.T, read func() string, want string) {
	t.Helper()
	testenv.Eventually(t, want, func() error {
		if got := read(); !strings.Contains(got, want) {
			return errors.New("only: " + got)
		}
		return nil
	})
}

// awaitResponse requests a path from a service until the response's status or body contains want.
func awaitResponse(t *testing.T, address, path, want string) {
	t.Helper()
	read := func() string {
		// JSON that Postgres has printed has a space after each key.
		return strings.ReplaceAll(get(address, path), `": `, `":`)
	}
	awaitText(t, read, want)
}

// get returns the status and the body of a service's response, or the error if there is no response.
func get(address, path string) string {
	request, _ := http.NewRequest(http.MethodGet, "http://"+address+path, nil)
	request.Header.Set("Authorization", "Bearer "+apiToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()

	body, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(body)
}
