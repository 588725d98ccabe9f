package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

const k8sDir = "../../deploy/k8s/"

var findKubectl = sync.OnceValues(func() (string, error) { return findTool("kubectl") })

func kubectl(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(must(findKubectl())(t), args...)
}

// namesIn lists the "overlays" or the "components" in deploy/k8s, so that a new one is tested too.
func namesIn(t *testing.T, dir string) []string {
	t.Helper()
	var names []string
	for _, entry := range must(os.ReadDir(k8sDir + dir))(t) {
		names = append(names, entry.Name())
	}
	return names
}

// componentsBesidesTrialServers lists the components that can be added to the trial overlay, which has that one.
func componentsBesidesTrialServers(t *testing.T) []string {
	t.Helper()
	return slices.DeleteFunc(namesIn(t, "components"), func(name string) bool { return name == "trial-servers" })
}

// manifests is the output of kustomize or Helm, as text and parsed.
type manifests struct {
	yaml    []byte
	objects []unstructured.Unstructured
}

// render builds an overlay with some components, through a kustomization such as a user would write.
func render(t *testing.T, overlay string, components ...string) manifests {
	t.Helper()
	// Copying the files also tells `go test` that the test reads them, so a change to one runs it again.
	dir := must(filepath.EvalSymlinks(t.TempDir()))(t)
	noError(t, os.CopyFS(filepath.Join(dir, "k8s"), os.DirFS(k8sDir)))

	kustomization := "resources: [k8s/overlays/" + overlay + "]\n"
	if len(components) > 0 {
		kustomization += "namespace: taskwire\ncomponents:\n"
		for _, component := range components {
			kustomization += "  - k8s/components/" + component + "\n"
		}
	}
	noError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))

	rendered := output(t, kubectl(t, "kustomize", dir))
	return manifests{yaml: rendered, objects: parseObjects(t, rendered)}
}

func parseObjects(t *testing.T, documents []byte) []unstructured.Unstructured {
	t.Helper()
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(documents))
	var objects []unstructured.Unstructured
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		noError(t, err)
		objects = append(objects, object)
	}
}

// objectsOfKind returns the objects of the given kinds, converted to T. One type can serve for several kinds if it
// has the fields of interest, as Role does for a ClusterRole.
func objectsOfKind[T any](t *testing.T, rendered manifests, kinds ...string) []T {
	t.Helper()
	var found []T
	for _, object := range rendered.objects {
		if slices.Contains(kinds, object.GetKind()) {
			var typed T
			noError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed))
			found = append(found, typed)
		}
	}
	return found
}

// apply runs `kubectl apply`. A warning fails the test too, because Pod Security only warns about a Deployment whose
// pods it would refuse.
func apply(t *testing.T, cluster *kube.Cluster, documents []byte, flags ...string) {
	t.Helper()
	cmd := kubectl(t,
		"--kubeconfig", cluster.Kubeconfig,
		"--cache-dir", t.TempDir(),
		"--warnings-as-errors",
		"apply", "--server-side", "--filename", "-",
	)
	cmd.Args = append(cmd.Args, flags...)
	cmd.Stdin = bytes.NewReader(documents)
	output(t, cmd)
}

// crdTemplate defines a custom resource that accepts any fields. Its arguments are the group, kind and plural.
const crdTemplate = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]s}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// installCRD defines a custom kind, and waits until the API server lists it.
func installCRD(t *testing.T, cluster *kube.Cluster, group, kind string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	apply(t, cluster, fmt.Appendf(nil, crdTemplate, group, kind, plural))

	testenv.Eventually(t, "the kind "+kind, func() error {
		list, err := cluster.Client.Discovery().ServerResourcesForGroupVersion(group + "/v1")
		if err != nil {
			return err
		}
		for _, resource := range list.APIResources {
			if resource.Kind == kind {
				return nil
			}
		}
		return fmt.Errorf("only %v", list.APIResources)
	})
}

// ordinaryPod has no security context, so the "restricted" Pod Security level refuses it.
func ordinaryPod() corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "trainer", Image: "trainer:1"}},
	}
}
