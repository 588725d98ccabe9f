package cluster

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/services/watcher/internal/partial"
)

// protobufClient reads a built-in kind. Its lists and watches give only the
// fields that package partial names.
type protobufClient func() *rest.Request

func (request protobufClient) Get(ctx context.Context, name string, opts metav1.GetOptions) (runtime.Object, error) {
	return request().Name(name).VersionedParams(&opts, scheme.ParameterCodec).MaxRetries(0).Do(ctx).Get()
}

func (request protobufClient) List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	body, err := request().VersionedParams(&opts, scheme.ParameterCodec).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return partial.List(body, int(opts.Limit))
}

func (request protobufClient) Watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	opts.Watch = true
	body, err := request().VersionedParams(&opts, scheme.ParameterCodec).Stream(ctx)
	if err != nil {
		return nil, err
	}
	return watch.NewStreamWatcher(partial.Changes(body), apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")), nil
}
