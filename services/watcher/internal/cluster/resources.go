package cluster

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// Resource is one kind of object on the API server.
type Resource struct {
	Kind    schema.GroupKind
	Version string
	// Name is the plural that RBAC rules use, such as "jobs".
	Name       string
	Namespaced bool
	// Custom marks a kind that was found by discovery. It is usually defined by a CRD.
	Custom bool
	// MetadataOnly marks a kind whose objects are read without their spec, status or data.
	MetadataOnly bool

	// ClientFor returns the client for one namespace, or for all if the namespace is empty.
	ClientFor func(namespace string) Client
}

// Client reads the objects of one kind.
type Client interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (runtime.Object, error)
	List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error)
	Watch(ctx context.Context, opts metav1.ListOptions) (WatchStream, error)
}

// WatchStream is an open watch. Unlike client-go's watch.Interface, it is read with a call and not from a channel:
// passing each change between two goroutines would take a twelfth of the watcher's time.
type WatchStream interface {
	// Next waits for a change. It returns false once the watch has been closed.
	Next() (watch.Event, bool)
	Stop()
}

// Builtin returns the kinds that every watcher reads. With withServices it adds Services and their EndpointSlices.
func (c *Cluster) Builtin(withServices bool) []Resource {
	core := c.Client.Core
	apps := c.Client.Apps
	batch := c.Client.Batch
	discovery := c.Client.Discovery

	resources := []Resource{
		builtinResource(core, "Node", "nodes"),
		builtinResource(core, "Namespace", "namespaces"),
		builtinResource(batch, "CronJob", "cronjobs"),
		builtinResource(batch, "Job", "jobs"),
		builtinResource(apps, "Deployment", "deployments"),
		builtinResource(apps, "ReplicaSet", "replicasets"),
		builtinResource(apps, "StatefulSet", "statefulsets"),
		builtinResource(apps, "DaemonSet", "daemonsets"),
		builtinResource(core, "Pod", "pods"),
		builtinResource(core, "Event", "events"),
	}
	if withServices {
		resources = append(resources,
			builtinResource(discovery, "EndpointSlice", "endpointslices"),
			builtinResource(core, "Service", "services"),
		)
	}
	return resources
}

// GroupResource returns the resource's API group and plural name.
func (r Resource) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Kind.Group, Resource: r.Name}
}

// String returns the name that kubectl takes, such as "jobs.batch".
func (r Resource) String() string { return r.GroupResource().String() }

// HasName reports whether a name in --resources means this kind. A Job can be named "jobs.batch", "jobs" or
// "Job.batch", in any case.
func (r Resource) HasName(name string) bool {
	return strings.EqualFold(name, r.String()) ||
		strings.EqualFold(name, r.Name) ||
		strings.EqualFold(name, r.Kind.String())
}

// Namespaces returns the namespaces to watch the kind in, given those that the user chose. That is the one entry
// metav1.NamespaceAll if the user chose none, or if the kind is not namespaced.
func (r Resource) Namespaces(chosen []string) []string {
	if len(chosen) == 0 || !r.Namespaced {
		return []string{metav1.NamespaceAll}
	}
	return chosen
}

// FindByName returns the first of the resources that has a name. See [Resource.HasName].
func FindByName(resources []Resource, name string) (Resource, bool) {
	return find(resources, func(r Resource) bool { return r.HasName(name) })
}

// FindByKind returns the first of the resources that is of a kind.
func FindByKind(resources []Resource, kind schema.GroupKind) (Resource, bool) {
	return find(resources, func(r Resource) bool { return r.Kind == kind })
}

func find(resources []Resource, match func(Resource) bool) (Resource, bool) {
	i := slices.IndexFunc(resources, match)
	if i < 0 {
		return Resource{}, false
	}
	return resources[i], true
}
