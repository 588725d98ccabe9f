package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

// FillDisk makes the disk look full to a process that the test has started, and to its descendants, until free is
// called. It works only on Linux.
//
// No disk is really filled, and no privilege is needed: the processes get a limit of zero on the size of files. Every
// write to a file then fails with "file too large", even one to a log file. Reads, pipes and sockets work as usual.
func FillDisk(t testing.TB, pid int) (free func()) {
	t.Helper()
	setLimit := func(limit string) {
		t.Helper()
		if err := limitFileSizeOfTree(pid, limit); err != nil {
			t.Fatalf("limit the size of the files of process %d: %v", pid, err)
		}
	}
	setLimit("0")
	return func() { setLimit("unlimited") }
}

// limitFileSizeOfTree sets a parent's limit before it looks for the children, so that a child that is started
// meanwhile inherits the new limit. A process that has exited is no error.
func limitFileSizeOfTree(pid int, limit string) error {
	if err := limitFileSize(pid, limit); err != nil && isRunning(pid) {
		return err
	}

	processes, err := procfs.AllProcs()
	if err != nil {
		return err
	}
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil || stat.PPID != pid {
			continue
		}
		if err := limitFileSizeOfTree(process.PID, limit); err != nil {
			return err
		}
	}
	return nil
}

// limitFileSize sets only the soft limit, which can be raised again.
func limitFileSize(pid int, limit string) error {
	cmd := exec.Command("prlimit", "--pid", strconv.Itoa(pid), "--fsize="+limit+":")
	if os.Geteuid() == 0 {
		// Root in a container may not change the limits of another user's process, such as Postgres. That user may.
		owner, err := ownerOfProcess(pid)
		if err != nil {
			return err
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("prlimit: %w: %s", err, output)
	}
	return nil
}

func ownerOfProcess(pid int) (*syscall.Credential, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	status, err := process.NewStatus()
	if err != nil {
		return nil, err
	}
	return &syscall.Credential{Uid: uint32(status.UIDs[0]), Gid: uint32(status.GIDs[0]), NoSetGroups: true}, nil
}

func isRunning(pid int) bool { return syscall.Kill(pid, 0) == nil }
