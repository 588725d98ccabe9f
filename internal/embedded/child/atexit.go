package child

import (
	"fmt"
	"os/exec"
	"syscall"
)

// AtExit runs a shell script once this process has ended, even by SIGKILL, unless cancel is
// called first. The script gets args as $1, $2 and so on.
func AtExit(script string, args ...string) (cancel func(), err error) {
	// The shell starts at once, and blocks reading a pipe to which we never write. When this
	// process ends, the kernel closes our end, and the read returns.
	shellArgs := append([]string{"-c", "read -r _; " + script, "sh"}, args...)
	shell := exec.Command("/bin/sh", shellArgs...)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A Ctrl-C must not kill it.
	if err := startWithStdinPipe(shell); err != nil {
		return nil, fmt.Errorf("start a shell to clean up at exit: %w", err)
	}

	exited := make(chan struct{})
	go func() {
		// This also keeps the pipe reachable. If the garbage collector closed it, the script
		// would run too early.
		_ = shell.Wait()
		close(exited)
	}()

	cancel = func() {
		_ = shell.Process.Kill()
		<-exited
	}
	return cancel, nil
}

func startWithStdinPipe(cmd *exec.Cmd) error {
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	return cmd.Start()
}
