package e2e

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

// The exit codes of a taskwire command that did not succeed.
const (
	exitFailure = 1
	exitUsage   = 2 // A setting is wrong.
)

// service is a taskwire process that serves HTTP.
type service struct {
	*testenv.Process
	address string
}

// launch runs taskwire on a free port, and does not wait for it.
func launch(t *testing.T, args ...string) service {
	t.Helper()
	address := testenv.FreeAddr(t)
	process := testenv.Start(t, append(args, "--listen", address)...)
	return service{Process: process, address: address}
}

// start runs taskwire on a free port, and waits until it is ready.
func start(t *testing.T, args ...string) service {
	t.Helper()
	started := launch(t, args...)
	started.awaitReady(t)
	return started
}

// runCommand runs a taskwire command that must succeed, and returns its standard output.
func runCommand(t *testing.T, args ...string) string {
	t.Helper()
	command := testenv.Start(t, args...)
	if code := command.Wait(); code != 0 {
		t.Fatalf("%v: exit %d: %s%s", args, code, command.Stdout(), command.Stderr())
	}
	return command.Stdout()
}

func (s service) awaitReady(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, "readiness", func() error {
		_, err := s.get("/readyz")
		return err
	})
}

// get returns the body of the service's answer. Any status but 200 is an error.
func (s service) get(path string) (string, error) {
	response, err := http.Get("http://" + s.address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return string(body), fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// metrics returns the service's Prometheus metrics, or nothing if it does not answer.
func (s service) metrics() string {
	text, _ := s.get("/metrics")
	return text
}

// stopCleanly sends SIGTERM, and checks that the service exits with 0.
func (s service) stopCleanly(t *testing.T) {
	t.Helper()
	if code := s.Stop(); code != 0 {
		t.Errorf("exit %d on SIGTERM", code)
	}
}
