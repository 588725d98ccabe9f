package postgres

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// directoryCapabilities each let a process pass through directories whose modes keep it out.
// The weaker comes first. Containers usually withhold that one, and allow the second.
var directoryCapabilities = []uintptr{unix.CAP_DAC_READ_SEARCH, unix.CAP_DAC_OVERRIDE}

// secbitNoSetuidFixup is the kernel's SECBIT_NO_SETUID_FIXUP.
const secbitNoSetuidFixup = 1 << 2

// keepCapabilities makes a program keep the given capabilities, and no others, when it
// changes from root to another user. The function that it returns, unless that is nil, must
// run on the thread that forks.
func keepCapabilities(attr *syscall.SysProcAttr, capabilities []uintptr) (prepareThread func()) {
	if len(capabilities) == 0 {
		return nil
	}
	attr.AmbientCaps = capabilities
	return setNoSetuidFixup
}

// setNoSetuidFixup makes access(2) take capabilities into account. Postgres checks its own
// binaries with that call.
//
// An error is ignored. It matters only if the binaries are in a directory that the server's
// user cannot enter, and Postgres then says so itself.
func setNoSetuidFixup() {
	bits, err := unix.PrctlRetInt(unix.PR_GET_SECUREBITS, 0, 0, 0, 0)
	if err != nil {
		return
	}
	_ = unix.Prctl(unix.PR_SET_SECUREBITS, uintptr(bits|secbitNoSetuidFixup), 0, 0, 0)
}
