package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
)

// customResource describes a kind that discovery found. Its objects are read as JSON, into unstructured.Unstructured.
func (c *Cluster) customResource(group, version string, served metav1.APIResource) Resource {
	r := Resource{
		Kind:       schema.GroupKind{Group: group, Kind: served.Kind},
		Version:    version,
		Name:       served.Name,
		Namespaced: served.Namespaced,
		Custom:     true,
	}
	r.ClientFor = func(namespace string) Client {
		// The owner of a pod is fetched with the pod's namespace, even if the owner's kind has none.
		if !r.Namespaced {
			namespace = metav1.NamespaceNone
		}
		return dynamicClient{c.dynamic.Resource(r.groupVersionResource()).Namespace(namespace)}
	}
	return r
}

// MetadataOnly returns the same kind with a client that reads only the objects' metadata, so that a Secret's data is
// not even sent to us.
func (c *Cluster) MetadataOnly(r Resource) Resource {
	r.MetadataOnly = true
	r.ClientFor = func(namespace string) Client {
		return metadataClient{c.metadata.Resource(r.groupVersionResource()).Namespace(namespace)}
	}
	return r
}

func (r Resource) groupVersionResource() schema.GroupVersionResource {
	return r.GroupResource().WithVersion(r.Version)
}

// dynamicClient adapts client-go's dynamic client to [Client].
type dynamicClient struct{ client dynamic.ResourceInterface }

func (c dynamicClient) Get(ctx context.Context, name string, opts metav1.GetOptions) (runtime.Object, error) {
	return c.client.Get(ctx, name, opts)
}

func (c dynamicClient) List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	return c.client.List(ctx, opts)
}

func (c dynamicClient) Watch(ctx context.Context, opts metav1.ListOptions) (WatchStream, error) {
	w, err := c.client.Watch(ctx, opts)
	return channelStream{w}, err
}

// metadataClient adapts client-go's metadata client to [Client].
type metadataClient struct{ client metadata.ResourceInterface }

func (c metadataClient) Get(ctx context.Context, name string, opts metav1.GetOptions) (runtime.Object, error) {
	return c.client.Get(ctx, name, opts)
}

func (c metadataClient) List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	return c.client.List(ctx, opts)
}

func (c metadataClient) Watch(ctx context.Context, opts metav1.ListOptions) (WatchStream, error) {
	w, err := c.client.Watch(ctx, opts)
	return channelStream{w}, err
}

// channelStream adapts one of client-go's watches to [WatchStream].
type channelStream struct{ watch.Interface }

func (s channelStream) Next() (watch.Event, bool) {
	change, open := <-s.ResultChan()
	return change, open
}
