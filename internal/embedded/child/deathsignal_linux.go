package child

import (
	"os/exec"
	"syscall"
)

func startTied(cmd *exec.Cmd, orphaned syscall.Signal) (untie func(), err error) {
	cmd.SysProcAttr.Pdeathsig = orphaned
	return func() {}, cmd.Start()
}
