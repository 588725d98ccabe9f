package feed_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

func TestACRDIsWatchedFromItsInstallationToItsRemoval(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.scope.Kinds = []schema.GroupKind{pyTorchJobs.Kind}
		r.startAndForget()

		jobs := r.cluster.install(pyTorchJobs)
		jobs.put(newPyTorchJob("train"))
		r.wait(5 * time.Second)
		r.wantEvents("task.created train")
		r.wantPositionKeys("events", "jobs.batch", "pods", "pytorchjobs.kubeflow.org")

		r.cluster.update(func() { jobs.removed = true })
		r.wait(10 * time.Second)
		r.wantEvents("task.deleted train (reconstructed)")
		r.wantPositionKeys("events", "jobs.batch", "pods")

		r.forget()
		r.wait(time.Minute)
		r.wantRequests("pytorchjobs")
		r.wantHealthy()
	})
}

func TestAWatchMovesOnWhenItsCRDDropsTheWatchedVersion(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.scope.Kinds = []schema.GroupKind{pyTorchJobs.Kind}
		oldVersion := r.cluster.install(pyTorchJobs)
		oldVersion.put(newPyTorchJob("train"))
		r.startAndForget()

		newVersion := r.cluster.install(pyTorchJobs)
		r.cluster.update(func() { oldVersion.removed = true })
		newVersion.put(newPyTorchJob("tune"))
		r.wait(5 * time.Second)

		r.wantEvents("task.created tune")
	})
}

func TestOwnersAreFetchedFromTheVersionThatACRDStillHas(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.scope.Kinds = []schema.GroupKind{pyTorchJobs.Kind}
		oldVersion := r.cluster.install(pyTorchJobs)
		r.startAndForget()
		newVersion := r.cluster.install(pyTorchJobs)
		r.cluster.update(func() { oldVersion.removed = true })
		r.wait(5 * time.Second)

		r.cluster.update(func() { newVersion.silent = true })
		job := newPyTorchJob("train")
		newVersion.put(job)
		r.cluster.pods.put(newPod("train-0", job, pyTorchJobKind))
		r.wait(time.Millisecond)
		r.wantEvents("task.created train", "pod.created train-0")
	})
}

func TestAResourcesEventsNameTheVersionThatItsCRDStillHas(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.scope.Resources = []string{"pytorchjobs.kubeflow.org"}
		oldVersion := r.cluster.install(pyTorchJobs)
		r.startAndForget()
		inV2 := pyTorchJobs
		inV2.Version = "v2"
		newVersion := r.cluster.install(inV2)
		r.cluster.update(func() { oldVersion.removed = true })
		newVersion.put(&metav1.PartialObjectMetadata{ObjectMeta: newMeta("train")})
		r.wait(5 * time.Second)

		created := r.wantEvents("resource.created PyTorchJob train")[0].Data.Resource
		if created.APIVersion != "kubeflow.org/v2" {
			t.Errorf("the event has the apiVersion %s", created.APIVersion)
		}
	})
}

func TestAResourceCanBeNamedAsKubectlAllows(t *testing.T) {
	for _, name := range []string{"certificates", "Certificates.cert-manager.io", "certificate.cert-manager.io"} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				certificates := r.cluster.install(cluster.Resource{
					Kind:   schema.GroupKind{Group: "cert-manager.io", Kind: "Certificate"},
					Name:   "certificates",
					Custom: true,
				})
				certificates.put(&metav1.PartialObjectMetadata{ObjectMeta: newMeta("ingress")})
				r.scope.Resources = []string{name}
				r.start()

				r.wantEvents("resource.created Certificate ingress (initial)")
				r.wantPositionKeys("events", "jobs.batch", "plain:certificates.cert-manager.io", "pods")
			})
		})
	}
}
