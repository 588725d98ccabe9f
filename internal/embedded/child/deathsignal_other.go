//go:build !linux

package child

import (
	"fmt"
	"os/exec"
	"syscall"
)

// startTied stands in for Linux's parent-death signal with a shell that
// signals the program when this process ends.
func startTied(cmd *exec.Cmd, orphaned syscall.Signal) (untie func(), err error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	untie, err = AtExit(fmt.Sprintf("kill -%d %d", orphaned, cmd.Process.Pid))
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return untie, err
}
