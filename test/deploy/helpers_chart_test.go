package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv/kube"
)

const (
	chartDir      = "../../deploy/helm/taskwire/"
	companyValues = "testdata/company-values.yaml"
)

var findHelm = sync.OnceValues(func() (string, error) { return findTool("helm") })

// helm returns a command that has none of the user's own settings, and no cluster.
func helm(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(must(findHelm())(t), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return cmd
}

// copyChart returns a copy of the chart. That shows that it needs nothing outside its directory, and tells `go test`
// that the test reads its files.
func copyChart(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	noError(t, os.CopyFS(dir, os.DirFS(chartDir)))
	return dir
}

// writeValues returns the path of a file with the text.
func writeValues(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "values.yaml")
	noError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// release is a name and a namespace under which the chart is installed.
type release struct {
	name      string
	namespace string
	cluster   *kube.Cluster // It is nil for a release that is only rendered.
}

// defaultRelease gives its objects the same names as deploy/k8s does.
var defaultRelease = release{name: "taskwire", namespace: "taskwire"}

// command returns a command of Helm for this release, such as install.
func (r release) command(t *testing.T, verb string, flags ...string) *exec.Cmd {
	t.Helper()
	args := []string{verb, r.name, "--namespace", r.namespace}
	if verb != "uninstall" {
		args = append(args, copyChart(t))
	}
	if verb != "template" {
		args = append(args, "--kubeconfig", r.cluster.Kubeconfig)
	}
	return helm(t, slices.Concat(args, flags)...)
}

// run runs a command that must succeed.
func (r release) run(t *testing.T, verb string, flags ...string) {
	t.Helper()
	output(t, r.command(t, verb, flags...))
}

// render returns what `helm template` prints.
func (r release) render(t *testing.T, flags ...string) manifests {
	t.Helper()
	rendered := output(t, r.command(t, "template", flags...))
	return manifests{yaml: rendered, objects: parseObjects(t, rendered)}
}

// refusal runs a command that must fail, and returns what it printed.
func refusal(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if cmd.Run() == nil {
		t.Fatalf("%s succeeded", cmd)
	}
	return stderr.String()
}
