// Package kubeapi makes requests to the six built-in API groups that the watcher uses.
//
// It stands in for client-go's typed clients. Any one of those brings the types of every API group into the binary,
// which adds 24 MB to it and some 350 packages to the build, and costs every watcher the memory for those pages.
package kubeapi

import (
	"cmp"
	"context"
	"io"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// Client has a REST client for each API group. They share their connections.
type Client struct {
	Core, Apps, Batch, Discovery rest.Interface

	authorization, coordination rest.Interface
}

// NewClient sends no request.
func NewClient(config *rest.Config) (*Client, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}

	var firstErr error
	clientFor := func(group schema.GroupVersion) rest.Interface {
		client, err := rest.RESTClientForConfigAndClient(configFor(group, config), httpClient)
		firstErr = cmp.Or(firstErr, err)
		return client
	}
	client := &Client{
		Core:          clientFor(corev1.SchemeGroupVersion),
		Apps:          clientFor(appsv1.SchemeGroupVersion),
		Batch:         clientFor(batchv1.SchemeGroupVersion),
		Discovery:     clientFor(discoveryv1.SchemeGroupVersion),
		authorization: clientFor(authorizationv1.SchemeGroupVersion),
		coordination:  clientFor(coordinationv1.SchemeGroupVersion),
	}
	return client, firstErr
}

func configFor(group schema.GroupVersion, shared *rest.Config) *rest.Config {
	config := rest.CopyConfig(shared)
	config.GroupVersion = &group
	config.NegotiatedSerializer = Codecs.WithoutConversion()
	config.APIPath = "/apis"
	if group == corev1.SchemeGroupVersion {
		config.APIPath = "/api"
	}
	return config
}

// GetNamespace returns one namespace.
func (c *Client) GetNamespace(ctx context.Context, name string) (*corev1.Namespace, error) {
	return send(ctx, c.Core.Get().Resource("namespaces").Name(name), &corev1.Namespace{})
}

// ListNodes returns one page of nodes, with all their fields.
func (c *Client) ListNodes(ctx context.Context, opts metav1.ListOptions) (*corev1.NodeList, error) {
	return send(ctx, c.Core.Get().Resource("nodes").VersionedParams(&opts, ParameterCodec), &corev1.NodeList{})
}

// OpenLog starts to read a container's log. The caller must close it.
func (c *Client) OpenLog(
	ctx context.Context, namespace, pod string, opts *corev1.PodLogOptions,
) (io.ReadCloser, error) {
	request := c.Core.Get().Namespace(namespace).Resource("pods").Name(pod).SubResource("log")
	return request.VersionedParams(opts, ParameterCodec).Stream(ctx)
}

// IsAllowed does what `kubectl auth can-i` does.
func (c *Client) IsAllowed(ctx context.Context, action authorizationv1.ResourceAttributes) (bool, error) {
	question := &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action},
	}
	request := c.authorization.Post().Resource("selfsubjectaccessreviews").Body(question)
	answer, err := send(ctx, request, &authorizationv1.SelfSubjectAccessReview{})
	return answer.Status.Allowed, err
}

// GetLease returns one Lease.
func (c *Client) GetLease(ctx context.Context, namespace, name string) (*coordinationv1.Lease, error) {
	return send(ctx, c.coordination.Get().Namespace(namespace).Resource("leases").Name(name), &coordinationv1.Lease{})
}

// CreateLease returns the Lease as it was stored.
func (c *Client) CreateLease(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	request := c.coordination.Post().Namespace(lease.Namespace).Resource("leases").Body(lease)
	return send(ctx, request, &coordinationv1.Lease{})
}

// UpdateLease returns the Lease as it was stored. It fails with a conflict if the Lease has changed since it was read.
func (c *Client) UpdateLease(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	request := c.coordination.Put().Namespace(lease.Namespace).Resource("leases").Name(lease.Name).Body(lease)
	return send(ctx, request, &coordinationv1.Lease{})
}

// send makes a request, and decodes the answer into an empty object, which it returns.
func send[T runtime.Object](ctx context.Context, request *rest.Request, answer T) (T, error) {
	return answer, request.Do(ctx).Into(answer)
}
