package postgres

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// passageCaps each let a process through closed directories, weakest first.
// Containers usually withhold the first and allow the second.
var passageCaps = [][]uintptr{{unix.CAP_DAC_READ_SEARCH}, {unix.CAP_DAC_OVERRIDE}}

// grant makes a program keep caps, and no others, when it leaves root. The
// returned function must run on the thread that forks.
func grant(attr *syscall.SysProcAttr, caps []uintptr) (prepare func()) {
	if len(caps) == 0 {
		return nil
	}
	attr.AmbientCaps = caps
	return func() {
		// Postgres checks its own binaries with access(2), which ignores
		// capabilities without this bit. Where the bit is refused, only
		// binaries in a closed directory fail, and Postgres says so.
		const noSetuidFixup = 1 << 2 // SECBIT_NO_SETUID_FIXUP
		if bits, err := unix.PrctlRetInt(unix.PR_GET_SECUREBITS, 0, 0, 0, 0); err == nil {
			_ = unix.Prctl(unix.PR_SET_SECUREBITS, uintptr(bits|noSetuidFixup), 0, 0, 0)
		}
	}
}
