// Package deploy holds the files in deploy/ true against real servers, and
// tests the commands that an operator runs beside them.
package deploy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/taskwire/taskwire/internal/testenv"
)

const (
	k8s      = "../../deploy/k8s/"
	apiToken = "a-token-of-the-operators"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}

// tool finds a program as `make tools` does.
func tool(name string) (string, error) {
	cmd := exec.Command("../../scripts/ensure-" + name)
	cmd.Stderr = os.Stderr
	path, err := cmd.Output()
	return strings.TrimSpace(string(path)), err
}

var kubectl = sync.OnceValues(func() (string, error) { return tool("kubectl") })

// get returns the status and the body of a service's answer, or why there is none.
func get(address, path string) string {
	request, _ := http.NewRequest(http.MethodGet, "http://"+address+path, nil)
	request.Header.Set("Authorization", "Bearer "+apiToken)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(answer.Body)
	return answer.Status + " " + string(body)
}

func awaitText(t *testing.T, want string, text func() string) {
	t.Helper()
	testenv.Eventually(t, want, func() error {
		if got := text(); !strings.Contains(got, want) {
			return errors.New("only: " + got)
		}
		return nil
	})
}

func awaitAnswer(t *testing.T, address, path, want string) {
	t.Helper()
	// Documents come as Postgres prints them, with a space after each name.
	awaitText(t, want, func() string { return strings.ReplaceAll(get(address, path), `": `, `":`) })
}

// taskwire runs a command to its end, and returns what it printed with single spaces.
func taskwire(t *testing.T, wantCode int, env []string, args ...string) string {
	t.Helper()
	p := testenv.StartEnv(t, env, args...)
	if code := p.Wait(); code != wantCode {
		t.Errorf("%s: exit %d, want %d:\n%s%s", args, code, wantCode, p.Stdout(), p.Stderr())
	}
	return strings.Join(strings.Fields(p.Stdout()+p.Stderr()), " ")
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in: %s", part, text)
		}
	}
}

// manifests are the objects of a kustomization.
type manifests struct {
	yaml    []byte
	objects []unstructured.Unstructured
}

// render builds an overlay with some components, from a kustomization of a user's own.
func render(t *testing.T, overlay string, components ...string) manifests {
	t.Helper()
	dir := must(filepath.EvalSymlinks(t.TempDir()))(t)
	must(0, os.CopyFS(filepath.Join(dir, "k8s"), os.DirFS(k8s)))(t) // Read here, so that a change reruns the test.
	own := "resources: [k8s/overlays/" + overlay + "]\n"
	if len(components) > 0 {
		own += "namespace: taskwire\ncomponents: [k8s/components/" + strings.Join(components, ", k8s/components/") + "]\n"
	}
	must(0, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(own), 0o600))(t)

	m := manifests{yaml: output(t, exec.Command(must(kubectl())(t), "kustomize", dir))}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(m.yaml)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return m
		}
		m.objects = append(m.objects, must(object, err)(t))
	}
}

// all returns the objects of some kinds, as a type that has the fields of interest.
func all[T any](t *testing.T, m manifests, kinds ...string) []T {
	t.Helper()
	var found []T
	for _, object := range m.objects {
		for _, kind := range kinds {
			if object.GetKind() == kind {
				var typed T
				must(0, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))(t)
				found = append(found, typed)
			}
		}
	}
	return found
}

// directories lists those under deploy/k8s/overlays or components, so that a new one is tested too.
func directories(t *testing.T, parent string) []string {
	var names []string
	for _, entry := range must(os.ReadDir(k8s + parent))(t) {
		names = append(names, entry.Name())
	}
	return names
}
