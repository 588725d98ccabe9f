package workload

// This file has the pods whose owners a watcher cannot read. Each is the only pod of its task, and decides its outcome.

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// CustomResource is the resource of CustomKind.
const CustomResource = "sweeps"

// CustomKind is a kind of owner, in the version in which the driver writes it. The caller must install it.
var CustomKind = schema.GroupVersionKind{Group: "chaos.example.com", Version: "v1", Kind: "Sweep"}

// newCustomClient returns a client for CustomKind.
func newCustomClient(config *rest.Config) (rest.Interface, error) {
	config = dynamic.ConfigFor(config)
	config.APIPath = "/apis"
	config.GroupVersion = new(CustomKind.GroupVersion())
	return rest.RESTClientFor(config)
}

// RunPodsOfMissingOwners creates, runs, ends and deletes pods, each of which names a Job that has never existed.
func (d *Driver) RunPodsOfMissingOwners(ctx context.Context, count int) error {
	return d.runScripts(ctx, count, func(w *writer, _ int) script {
		missing := &metav1.ObjectMeta{Name: w.nextName("job"), UID: uuid.NewUUID()}
		p := w.newPod(corev1.RestartPolicyNever, nil)
		p.setController(missing, batchv1.SchemeGroupVersion.WithKind("Job"))
		return script{p.create, p.run, w.failOrSucceed(p), p.remove}
	})
}

// RunPodsOfCustomOwners creates, runs and ends pods, each of which has a new owner of CustomKind. The owners have no
// status. Neither they nor their pods are ever deleted, so a list can always tell how their tasks ended.
func (d *Driver) RunPodsOfCustomOwners(ctx context.Context, count int) error {
	return d.runScripts(ctx, count, func(w *writer, _ int) script {
		owner := w.newCustomOwner()
		p := w.newPod(corev1.RestartPolicyNever, nil)
		createOwner := func(ctx context.Context) error {
			_, err := owner.createObject(ctx)
			p.setController(owner.object, CustomKind)
			return err
		}
		return script{createOwner, p.create, p.run, w.failOrSucceed(p)}
	})
}

// RunBystander creates, runs, fails and deletes a bare pod, whose events must reach the stream promptly.
func (d *Driver) RunBystander(ctx context.Context) error {
	return d.runScripts(ctx, 1, func(w *writer, _ int) script {
		p := w.newPod(corev1.RestartPolicyNever, nil)
		p.entry.IsBystander = true
		return script{p.create, p.run, p.fail, p.remove}
	})
}

func (w *writer) newCustomOwner() *objectClient {
	object := new(unstructured.Unstructured)
	object.SetGroupVersionKind(CustomKind)
	object.SetName(w.nextName("sweep"))
	return &objectClient{
		driver:   w.driver,
		api:      w.driver.customClient,
		resource: CustomResource,
		object:   object,
		newEmpty: func() apiObject { return new(unstructured.Unstructured) },
	}
}

// failOrSucceed returns a step that fails the pod one time in four, and otherwise lets it succeed.
func (w *writer) failOrSucceed(p *pod) step {
	if w.rand.IntN(4) == 0 {
		return p.fail
	}
	return p.succeed
}
