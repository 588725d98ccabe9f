package child_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/taskwire/taskwire/internal/embedded/child"
	"github.com/taskwire/taskwire/internal/testenv"
)

// parentDirVariable makes the test binary act as a parent that starts children and is then
// killed. Each child creates a file in that directory, to show what happened to it.
const parentDirVariable = "BE_PARENT_IN"

func TestMain(m *testing.M) {
	dir := os.Getenv(parentDirVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	if err := registerExitScripts(dir); err != nil {
		panic(err)
	}
	if err := startChild(dir); err != nil {
		panic(err)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

// registerExitScripts registers two scripts, and cancels the first.
func registerExitScripts(dir string) error {
	cancel, err := child.AtExit(`touch "$1/canceled-script-ran"`, dir)
	if err != nil {
		return err
	}
	cancel()

	_, err = child.AtExit(`touch "$1/exit-script-ran"`, dir)
	return err
}

// startChild starts a program that runs until it gets SIGTERM, and waits until it is ready.
func startChild(dir string) error {
	const script = `
		trap 'touch "$1/child-was-signalled"; exit' TERM
		echo
		while :; do sleep 0.1; done`
	cmd := exec.Command("sh", "-c", script, "sh", dir)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if _, err := child.Start(cmd, syscall.SIGTERM, nil); err != nil {
		return err
	}

	group, err := syscall.Getpgid(cmd.Process.Pid)
	if err != nil {
		return err
	}
	if group == syscall.Getpgrp() {
		return fmt.Errorf("the child is in our process group %d, so a Ctrl-C would reach it", group)
	}

	// The script prints a newline once it has set its trap.
	_, err = io.ReadFull(stdout, make([]byte, 1))
	return err
}

func TestAKilledParentLeavesNothingRunning(t *testing.T) {
	const killedBySignal = -1
	dir := t.TempDir()
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), parentDirVariable+"="+dir)
	if code := testenv.StartCmd(t, parent).Wait(); code != killedBySignal {
		t.Fatalf("the parent exited with %d instead of being killed", code)
	}

	for _, name := range []string{"child-was-signalled", "exit-script-ran"} {
		testenv.Eventually(t, name, func() error {
			_, err := os.Stat(filepath.Join(dir, name))
			return err
		})
	}
	if _, err := os.Stat(filepath.Join(dir, "canceled-script-ran")); err == nil {
		t.Error("a canceled script ran")
	}
}
