package postgres_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// As an ordinary user these hold trivially. As root they cover dropRoot.
func TestTheServerIsUnprivilegedAndOpensNoDirectory(t *testing.T) {
	for mode, allowedCaps := range map[os.FileMode]string{
		0o755: "0+",
		0o700: "0+[024]", // none, CAP_DAC_OVERRIDE or CAP_DAC_READ_SEARCH
	} {
		t.Run(fmt.Sprintf("below mode %o", mode), func(t *testing.T) {
			parent, err := os.MkdirTemp("/tmp", "taskwire-root-")
			check(t, err)
			t.Cleanup(func() { check(t, os.RemoveAll(parent)) })
			check(t, os.Chmod(parent, mode))
			dir := filepath.Join(parent, "postgres")
			start(t, dir)

			pid := serverPID(t, dir)
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			check(t, err)
			if binariesAreClosed(t, pid) {
				allowedCaps = "0+[024]"
			}
			for _, want := range []string{`Uid:(\t[1-9]\d*){4}\n`, `CapPrm:\t` + allowedCaps + `\n`} {
				if !regexp.MustCompile(want).Match(status) {
					t.Errorf("the server's status does not match %s:\n%s", want, status)
				}
			}
			info, err := os.Stat(parent)
			check(t, err)
			if info.Mode().Perm() != mode {
				t.Errorf("the parent's mode became %o", info.Mode().Perm())
			}
		})
	}
}

// binariesAreClosed reports whether other users cannot reach a process's program.
func binariesAreClosed(t *testing.T, pid int) bool {
	t.Helper()
	cmdline, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	check(t, err)
	for path := string(regexp.MustCompile(`^[^\x00]*`).Find(cmdline)); path != "/"; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		check(t, err)
		if info.Mode()&0o001 == 0 {
			return true
		}
	}
	return false
}
