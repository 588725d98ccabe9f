package testenv

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/taskwire/taskwire"

// Binary returns the path of the taskwire binary, built once per test process.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("build taskwire: %v", err)
	}
	return path
}

var build = sync.OnceValues(func() (string, error) {
	dir, err := scratch()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "taskwire")
	if out, err := exec.Command("go", "build", "-o", path, module+"/cmd/taskwire").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, dependOnSources()
})

// dependOnSources lists the binary's source directories. `go test` notes what
// a test reads, and would otherwise reuse a cached pass after they change.
func dependOnSources() error {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return fmt.Errorf("find the module's directory: %w", err)
	}
	for _, top := range []string{"cmd", "internal", "pkg", "services"} {
		dir := filepath.Join(strings.TrimSpace(string(root)), top)
		if err := filepath.WalkDir(dir, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return err
		}
	}
	return nil
}
