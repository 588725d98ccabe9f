package child

import (
	"fmt"
	"os/exec"
	"syscall"
)

// AtExit runs a shell script, with args as $1 and on, once this process has
// ended in whatever way, unless cancel is called first.
func AtExit(script string, args ...string) (cancel func(), err error) {
	// The read ends when the kernel closes our end of the pipe.
	cmd := exec.Command("/bin/sh", append([]string{"-c", "read -r _; " + script, "sh"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start a shell to clean up at exit: %w", err)
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // also keeps the pipe from the garbage collector
		close(done)
	}()
	return func() {
		_ = cmd.Process.Kill()
		<-done
	}, nil
}
