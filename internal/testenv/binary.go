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

// Binary returns the path of the taskwire binary, built once per test process. Under `go test -race` the binary
// has the race detector too.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildOnce()
	if err != nil {
		t.Fatalf("build taskwire: %v", err)
	}
	return path
}

var buildOnce = sync.OnceValues(func() (string, error) {
	dir, err := sharedTempDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "taskwire")
	race := fmt.Sprint("-race=", raceDetectorIsOn())
	output, err := exec.Command("go", "build", race, "-o", path, module+"/cmd/taskwire").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, dependOnSources()
})

// dependOnSources makes `go test` run a test again after the binary's sources have changed. Its cache knows only what
// the test process itself reads, and not what `go build` does, so we read the source directories here.
func dependOnSources() error {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return fmt.Errorf("find the module's directory: %w", err)
	}
	root := strings.TrimSpace(string(output))

	stopOnError := func(_ string, _ fs.DirEntry, err error) error { return err }
	for _, dir := range []string{"cmd", "internal", "pkg", "services"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), stopOnError); err != nil {
			return err
		}
	}
	return nil
}
