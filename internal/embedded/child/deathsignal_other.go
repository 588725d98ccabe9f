//go:build !linux

package child

import (
	"fmt"
	"os/exec"
	"syscall"
)

// startWithDeathSignal starts cmd, and a shell that sends it deathSignal when this process
// ends. Only Linux can have the kernel do that. Call cleanUp once cmd has exited, or the shell
// could signal another process that has been given the same id.
func startWithDeathSignal(cmd *exec.Cmd, deathSignal syscall.Signal) (cleanUp func(), err error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	cleanUp, err = AtExit(fmt.Sprintf("kill -%d %d", deathSignal, cmd.Process.Pid))
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	return cleanUp, nil
}
