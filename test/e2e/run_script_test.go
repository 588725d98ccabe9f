package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

// `make run` builds bin/taskwire and then runs scripts/run. The test's output is a pipe.
func TestMakeRunStartsTheDemoWithALogForPeople(t *testing.T) {
	t.Parallel()
	checkout := t.TempDir()
	noError(t, os.CopyFS(filepath.Join(checkout, "scripts"), os.DirFS("../../scripts")))
	noError(t, os.Mkdir(filepath.Join(checkout, "bin"), 0o755))
	noError(t, os.Symlink(testenv.Binary(t), filepath.Join(checkout, "bin", "taskwire")))

	address := testenv.FreeAddr(t)
	script := exec.Command(filepath.Join(checkout, "scripts", "run"), "--demo",
		"--database-url", testenv.Postgres(t), "--nats-listen", testenv.FreeAddr(t), "--listen", address)
	script.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	demo := testenv.StartCmd(t, script)
	awaitText(t, demo.Stdout, "This is a demo")
	awaitText(t, func() string { return runCommand(t, "tasks", "--server", address) }, "reward-model")

	log := demo.Stderr()
	if !strings.Contains(log, " INF ") || strings.Contains(log, `{"level"`) || strings.Contains(log, "slow consumer") {
		t.Errorf("the log is:\n%s", log)
	}
}
