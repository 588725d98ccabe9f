package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Resource is one kind of object on the API server.
type Resource struct {
	Kind    schema.GroupKind
	Version string
	// Name is the plural that RBAC rules use.
	Name       string
	Namespaced bool
	// Custom marks a kind that was found by discovery, and Plain one of which
	// only the metadata is read.
	Custom, Plain bool

	// In returns the client for a namespace, or for all if that is empty.
	In func(namespace string) Client
}

// Client reads one kind.
type Client interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (runtime.Object, error)
	List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (Changes, error)
}

// Changes is an open watch. It is read directly, since a channel between two
// goroutines would be a twelfth of the watcher's time.
type Changes interface {
	// Next waits for a change. It returns false once the watch has been closed.
	Next() (watch.Event, bool)
	Stop()
}

// Builtin returns the kinds that every watcher reads, and those behind Services if asked.
func (c *Cluster) Builtin(services bool) []Resource {
	core, apps, batch := c.Client.CoreV1().RESTClient(), c.Client.AppsV1().RESTClient(), c.Client.BatchV1().RESTClient()
	list := []Resource{
		builtin(core, "Node", "nodes"),
		builtin(core, "Namespace", "namespaces"),
		builtin(batch, "CronJob", "cronjobs"),
		builtin(batch, "Job", "jobs"),
		builtin(apps, "Deployment", "deployments"),
		builtin(apps, "ReplicaSet", "replicasets"),
		builtin(apps, "StatefulSet", "statefulsets"),
		builtin(apps, "DaemonSet", "daemonsets"),
		builtin(core, "Pod", "pods"),
		builtin(core, "Event", "events"),
	}
	if services {
		list = append(list, builtin(c.Client.DiscoveryV1().RESTClient(), "EndpointSlice", "endpointslices"), builtin(core, "Service", "services"))
	}
	return list
}

func builtin(client rest.Interface, kind, name string) Resource {
	r := Resource{Kind: schema.GroupKind{Group: client.APIVersion().Group, Kind: kind}, Version: "v1", Name: name, Namespaced: kind != "Node" && kind != "Namespace"}
	r.In = func(namespace string) Client {
		return protobufClient(func() *rest.Request {
			return client.Get().NamespaceIfScoped(namespace, r.Namespaced && namespace != "").Resource(name)
		})
	}
	return r
}

// String is the name that kubectl takes, such as "jobs.batch".
func (r Resource) String() string {
	return schema.GroupResource{Group: r.Kind.Group, Resource: r.Name}.String()
}

// Namespaces is where to watch the kind, given the chosen namespaces. An empty
// one stands for all.
func (r Resource) Namespaces(chosen []string) []string {
	if len(chosen) == 0 || !r.Namespaced {
		return []string{""}
	}
	return chosen
}
