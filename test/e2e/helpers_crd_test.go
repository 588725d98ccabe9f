package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/taskwire/taskwire/internal/testenv"
)

// crdTemplate defines a custom resource that accepts any fields. Its arguments are the group, kind, plural and version.
const crdTemplate = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]s}
  versions:
    - name: %[4]s
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

func parseObject(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	noError(t, yaml.Unmarshal([]byte(manifest), object))
	return object
}

// dynamicClient returns a client for version v1 of any resource.
func (c testCluster) dynamicClient(group, plural string) dynamic.NamespaceableResourceInterface {
	resource := schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}
	return dynamic.NewForConfigOrDie(c.Config).Resource(resource)
}

// createObject creates an object from its YAML.
func (c testCluster) createObject(t *testing.T, group, plural, manifest string) {
	t.Helper()
	client := c.dynamicClient(group, plural).Namespace("ml")
	must(client.Create(t.Context(), parseObject(t, manifest), metav1.CreateOptions{}))(t)
}

func (c testCluster) crds() dynamic.ResourceInterface {
	return c.dynamicClient("apiextensions.k8s.io", "customresourcedefinitions")
}

// installCRD defines a custom kind in version v1, and waits until the API server serves it.
func (c testCluster) installCRD(t *testing.T, group, kind string) customKind {
	t.Helper()
	return c.installCRDVersion(t, schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind})
}

// installCRDVersion is installCRD with a choice of version.
func (c testCluster) installCRDVersion(t *testing.T, kind schema.GroupVersionKind) customKind {
	t.Helper()
	plural := strings.ToLower(kind.Kind) + "s"
	crd := parseObject(t, fmt.Sprintf(crdTemplate, kind.Group, kind.Kind, plural, kind.Version))
	must(c.crds().Create(t.Context(), crd, metav1.CreateOptions{}))(t)

	client := dynamic.NewForConfigOrDie(c.Config).Resource(kind.GroupVersion().WithResource(plural)).Namespace("ml")
	testenv.Eventually(t, plural, func() error {
		_, err := client.List(t.Context(), metav1.ListOptions{})
		return err
	})
	return customKind{client: client, apiVersion: kind.GroupVersion().String(), kind: kind.Kind}
}

// customKind lets a test do what the operator of a custom resource would do, in the namespace "ml".
type customKind struct {
	client     dynamic.ResourceInterface
	apiVersion string
	kind       string
}

// create creates an object from top-level fields in YAML's flow style, such as "spec: {}, status: {}". It returns
// the reference by which a pod or another object names it as its controller.
func (k customKind) create(t *testing.T, name, fields string, owners ...metav1.OwnerReference) *metav1.OwnerReference {
	t.Helper()
	object := parseObject(t, fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", k.apiVersion, k.kind, fields))
	object.SetName(name)
	object.SetOwnerReferences(owners)

	created := must(k.client.Create(t.Context(), object, metav1.CreateOptions{}))(t)
	return metav1.NewControllerRef(created, object.GroupVersionKind())
}

// patch applies a merge patch that is written in YAML.
func (k customKind) patch(t *testing.T, name, patchYAML string) {
	t.Helper()
	patch := must(yaml.YAMLToJSON([]byte(patchYAML)))(t)
	must(k.client.Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}))(t)
}

func (k customKind) delete(t *testing.T, name string) {
	t.Helper()
	noError(t, k.client.Delete(t.Context(), name, metav1.DeleteOptions{}))
}
