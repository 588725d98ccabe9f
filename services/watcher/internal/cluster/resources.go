package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Resource is one kind of object on the API server.
type Resource struct {
	Kind schema.GroupKind
	// Name is the plural that RBAC rules use.
	Name       string
	Namespaced bool

	client rest.Interface
}

// Builtin returns the kinds that every watcher reads.
func (c *Cluster) Builtin() []Resource {
	core, apps, batch := c.Client.CoreV1().RESTClient(), c.Client.AppsV1().RESTClient(), c.Client.BatchV1().RESTClient()
	resource := func(client rest.Interface, kind, name string) Resource {
		return Resource{schema.GroupKind{Group: client.APIVersion().Group, Kind: kind}, name, kind != "Node", client}
	}
	return []Resource{
		resource(core, "Node", "nodes"),
		resource(batch, "CronJob", "cronjobs"),
		resource(batch, "Job", "jobs"),
		resource(apps, "Deployment", "deployments"),
		resource(apps, "ReplicaSet", "replicasets"),
		resource(apps, "StatefulSet", "statefulsets"),
		resource(apps, "DaemonSet", "daemonsets"),
		resource(core, "Pod", "pods"),
		resource(core, "Event", "events"),
	}
}

// String is the name that kubectl takes, such as "jobs.batch".
func (r Resource) String() string {
	return schema.GroupResource{Group: r.Kind.Group, Resource: r.Name}.String()
}

func (r Resource) request(namespace string) *rest.Request {
	return r.client.Get().NamespaceIfScoped(namespace, r.Namespaced && namespace != "").Resource(r.Name)
}

// Get fetches one object.
func (r Resource) Get(ctx context.Context, namespace, name string) (runtime.Object, error) {
	return r.request(namespace).Name(name).Do(ctx).Get()
}

// List fetches one page. An empty namespace means all.
func (r Resource) List(ctx context.Context, namespace string, opts metav1.ListOptions) (runtime.Object, error) {
	return r.request(namespace).VersionedParams(&opts, scheme.ParameterCodec).Do(ctx).Get()
}

// Watch opens a watch. An empty namespace means all.
func (r Resource) Watch(ctx context.Context, namespace string, opts metav1.ListOptions) (watch.Interface, error) {
	opts.Watch = true
	return r.request(namespace).VersionedParams(&opts, scheme.ParameterCodec).Watch(ctx)
}
