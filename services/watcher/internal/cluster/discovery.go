package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
)

// Discover returns the kinds that can be watched in the API groups that match,
// each in its preferred version. With an error it returns those it could find.
func (c *Cluster) Discover(ctx context.Context, match func(group string) bool) ([]Resource, error) {
	var groups metav1.APIGroupList
	if err := c.getJSON(ctx, "/apis", &groups); err != nil {
		return nil, err
	}
	core := metav1.GroupVersionForDiscovery{GroupVersion: "v1", Version: "v1"}
	var found []Resource
	var failed error
	for _, group := range append([]metav1.APIGroup{{PreferredVersion: core}}, groups.Groups...) {
		if !match(group.Name) {
			continue
		}
		for _, version := range slices.Compact(append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...)) {
			path := "/apis/" + version.GroupVersion
			if group.Name == "" {
				path = "/api/v1"
			}
			var list metav1.APIResourceList
			if err := c.getJSON(ctx, path, &list); err != nil && !apierrors.IsNotFound(err) {
				failed = err
			}
			for _, r := range list.APIResources {
				kind := schema.GroupKind{Group: group.Name, Kind: r.Kind}
				if !strings.Contains(r.Name, "/") && slices.Contains(r.Verbs, "watch") && !slices.ContainsFunc(found, func(other Resource) bool { return other.Kind == kind }) {
					found = append(found, c.custom(Resource{Kind: kind, Version: version.Version, Name: r.Name, Namespaced: r.Namespaced}))
				}
			}
		}
	}
	return found, failed
}

func (c *Cluster) getJSON(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	body, err := c.Client.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx).Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func (r Resource) address() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.Kind.Group, Version: r.Version, Resource: r.Name}
}

func (c *Cluster) custom(r Resource) Resource {
	r.Custom = true
	r.In = func(namespace string) Client {
		if !r.Namespaced {
			namespace = ""
		}
		return jsonClient{c.dynamic.Resource(r.address()).Namespace(namespace)}
	}
	return r
}

// Plain returns a kind that is read by its metadata alone, so that a Secret's
// data is not even sent to us.
func (c *Cluster) Plain(r Resource) Resource {
	r.Plain = true
	r.In = func(namespace string) Client {
		return metadataClient{c.metadata.Resource(r.address()).Namespace(namespace)}
	}
	return r
}

type jsonClient struct{ dynamic.ResourceInterface }

func (c jsonClient) Get(ctx context.Context, name string, opts metav1.GetOptions) (runtime.Object, error) {
	return c.ResourceInterface.Get(ctx, name, opts)
}

func (c jsonClient) List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	return c.ResourceInterface.List(ctx, opts)
}

func (c jsonClient) Watch(ctx context.Context, opts metav1.ListOptions) (Changes, error) {
	w, err := c.ResourceInterface.Watch(ctx, opts)
	return channel{w}, err
}

type channel struct{ watch.Interface }

func (c channel) Next() (watch.Event, bool) {
	change, open := <-c.ResultChan()
	return change, open
}

type metadataClient struct{ client metadata.ResourceInterface }

func (c metadataClient) Get(ctx context.Context, name string, opts metav1.GetOptions) (runtime.Object, error) {
	return c.client.Get(ctx, name, opts)
}

func (c metadataClient) List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	return c.client.List(ctx, opts)
}

func (c metadataClient) Watch(ctx context.Context, opts metav1.ListOptions) (Changes, error) {
	w, err := c.client.Watch(ctx, opts)
	return channel{w}, err
}
