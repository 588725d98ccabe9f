package teams

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

const taskwireModule = "github.com/taskwire/taskwire"

// allowedModules are all that a program may get by importing pkg/events:
// Taskwire, the NATS client, and the client's own dependencies.
var allowedModules = []string{
	taskwireModule,
	"github.com/nats-io/nats.go",
	"github.com/nats-io/nkeys",
	"github.com/nats-io/nuid",
	"github.com/klauspost/compress",
	"golang.org/x/crypto",
	"golang.org/x/sys",
}

// runIn runs a command in dir, outside the Go workspace, and fails the test if it fails.
func runIn(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	content := must(os.ReadFile(from))(t)
	check(t, os.WriteFile(to, content, 0o600))
}

// copyExample copies an example to a temporary directory. It leaves out
// subdirectories, such as node_modules.
func copyExample(t *testing.T, name string) (dir string) {
	t.Helper()
	source := filepath.Join(repoRoot, "examples", name)
	dir = t.TempDir()
	for _, entry := range must(os.ReadDir(source))(t) {
		if !entry.IsDir() {
			copyFile(t, filepath.Join(source, entry.Name()), filepath.Join(dir, entry.Name()))
		}
	}
	return dir
}

// buildExample builds a Go example as another team would, in a module of its own.
// It also checks that the binary depends only on allowedModules.
func buildExample(t *testing.T, name string) (binary string) {
	t.Helper()
	dir := copyExample(t, name)
	checkout := must(filepath.Abs(repoRoot))(t)
	copyFile(t, filepath.Join(checkout, "go.sum"), filepath.Join(dir, "go.sum"))
	runIn(t, dir, "go", "mod", "init", "example.com/"+name)
	runIn(t, dir, "go", "mod", "edit", "-require", taskwireModule+"@v0.0.0", "-replace", taskwireModule+"="+checkout)
	runIn(t, dir, "go", "build", "-mod=mod", "-o", name)

	binary = filepath.Join(dir, name)
	for _, module := range must(buildinfo.ReadFile(binary))(t).Deps {
		if !slices.Contains(allowedModules, module.Path) {
			t.Errorf("pkg/events brings %s into its importers", module.Path)
		}
	}
	return binary
}

// startExample runs an example against the client's server and the given archiver.
func (c *client) startExample(archive events.Archive, command ...string) *testenv.Process {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(),
		"NATS_URL="+c.url,
		"TASKWIRE_SERVER="+archive.URL,
		"TASKWIRE_TOKEN="+archive.Token,
	)
	return testenv.StartCmd(c.t, cmd)
}

// killAndRewind kills an example once it is idle, and resets its named
// subscription so that the next process gets every event again.
func (c *client) killAndRewind(process *testenv.Process, subscriptionName string) {
	c.t.Helper()
	c.awaitIdle(subscriptionName)
	process.Kill()
	firstSeq := c.consumerConfig(subscriptionName).OptStartSeq
	must(c.stream().ResetConsumerToSequence(c.t.Context(), subscriptionName, firstSeq))(c.t)
}
