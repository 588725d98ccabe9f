package postgres_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// These are patterns for the lines of /proc/<pid>/status.
const (
	noUIDIsRoot  = `Uid:(\t[1-9]\d*){4}\n`
	noCapability = `CapPrm:\t0+\n`
	// The last digit is 2 for CAP_DAC_OVERRIDE, and 4 for CAP_DAC_READ_SEARCH.
	atMostOneDirectoryCapability = `CapPrm:\t0+[024]\n`
)

// This tests dropRoot when it is run as root. For any other user it passes trivially.
func TestTheServerIsUnprivilegedAndChangesNoParentDirectory(t *testing.T) {
	tests := []struct {
		parentMode       os.FileMode
		wantCapabilities string
	}{
		{parentMode: 0o755, wantCapabilities: noCapability},
		{parentMode: 0o700, wantCapabilities: atMostOneDirectoryCapability},
	}
	for _, test := range tests {
		t.Run(fmt.Sprintf("below mode %o", test.parentMode), func(t *testing.T) {
			// t.TempDir is itself below a directory that keeps other users out.
			parent, err := os.MkdirTemp("/tmp", "taskwire-root-")
			must(t, err)
			t.Cleanup(func() { must(t, os.RemoveAll(parent)) })
			must(t, os.Chmod(parent, test.parentMode))

			dir := filepath.Join(parent, "postgres")
			startServer(t, dir)
			pid := serverPID(t, dir)

			checkProcessStatus(t, pid, noUIDIsRoot)
			if isProgramHiddenFromOthers(t, pid) {
				checkProcessStatus(t, pid, atMostOneDirectoryCapability)
			} else {
				checkProcessStatus(t, pid, test.wantCapabilities)
			}

			info, err := os.Stat(parent)
			must(t, err)
			if info.Mode().Perm() != test.parentMode {
				t.Errorf("the parent's mode became %o", info.Mode().Perm())
			}
		})
	}
}

func checkProcessStatus(t *testing.T, pid int, pattern string) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	if !regexp.MustCompile(pattern).Match(status) {
		t.Errorf("the server's status does not match %s:\n%s", pattern, status)
	}
}

// isProgramHiddenFromOthers reports whether other users cannot reach a process's program, as
// when it is installed under /root. The server then needs a capability wherever its data is.
func isProgramHiddenFromOthers(t *testing.T, pid int) bool {
	t.Helper()
	const executableByOthers = 0o001

	cmdline, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	must(t, err)
	program, _, _ := strings.Cut(string(cmdline), "\x00")
	for path := program; path != "/"; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode()&executableByOthers == 0 {
			return true
		}
	}
	return false
}
