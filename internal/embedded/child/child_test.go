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

// TestMain doubles as a parent that sets things up in a directory and is then killed.
func TestMain(m *testing.M) {
	dir := os.Getenv("BE_PARENT_IN")
	if dir == "" {
		os.Exit(m.Run())
	}
	if err := beParent(dir); err != nil {
		panic(err)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func beParent(dir string) error {
	cancel, err := child.AtExit(`touch "$1/canceled"`, dir)
	if err != nil {
		return err
	}
	cancel()
	if _, err := child.AtExit(`touch "$1/swept"`, dir); err != nil {
		return err
	}
	cmd := exec.Command("sh", "-c", `trap 'touch "$1/orphaned"; exit' TERM; echo; while :; do sleep 0.1; done`, "sh", dir)
	ready, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if _, err := child.Start(cmd, syscall.SIGTERM, nil); err != nil {
		return err
	}
	if group, err := syscall.Getpgid(cmd.Process.Pid); err != nil || group == syscall.Getpgrp() {
		return fmt.Errorf("a Ctrl-C would reach the program in group %d (%w)", group, err)
	}
	_, err = io.ReadFull(ready, make([]byte, 1))
	return err
}

func TestAKilledParentLeavesNothingRunning(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "BE_PARENT_IN="+dir)
	if code := testenv.StartCmd(t, cmd).Wait(); code != -1 {
		t.Fatalf("the parent exited with %d instead of being killed", code)
	}
	for _, name := range []string{"orphaned", "swept"} {
		testenv.Eventually(t, name, func() error {
			_, err := os.Stat(filepath.Join(dir, name))
			return err
		})
	}
	if _, err := os.Stat(filepath.Join(dir, "canceled")); err == nil {
		t.Error("a canceled script ran")
	}
}
