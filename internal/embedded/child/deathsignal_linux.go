package child

import (
	"os/exec"
	"syscall"
)

// startWithDeathSignal starts cmd, and has the kernel send it deathSignal when the calling
// thread ends. On Linux there is nothing to clean up.
func startWithDeathSignal(cmd *exec.Cmd, deathSignal syscall.Signal) (cleanUp func(), err error) {
	cmd.SysProcAttr.Pdeathsig = deathSignal
	return func() {}, cmd.Start()
}
