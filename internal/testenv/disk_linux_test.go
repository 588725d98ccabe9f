package testenv

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAFullDiskFailsTheWritesOfAChildUntilItIsFreed(t *testing.T) {
	// The subshell tries one write for each line of input.
	const script = `
		trap '' XFSZ
		(
			echo started
			while read -r _; do
				if echo text >>"$0"; then echo stored; else echo refused; fi
			done
		)
		exit`
	cmd := exec.Command("sh", "-c", script, filepath.Join(t.TempDir(), "file"))
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	shell := StartCmd(t, cmd)
	defer input.Close()
	awaitOutput := func(want string) {
		t.Helper()
		Eventually(t, want, func() error {
			if shell.Stdout() != want {
				return errors.New("stdout is " + shell.Stdout())
			}
			return nil
		})
	}
	awaitOutput("started\n")

	free := FillDisk(t, shell.PID())
	fmt.Fprintln(input)
	awaitOutput("started\nrefused\n")

	free()
	fmt.Fprintln(input)
	awaitOutput("started\nrefused\nstored\n")
}
