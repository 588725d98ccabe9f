package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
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

func (request protobufClient) Watch(ctx context.Context, opts metav1.ListOptions) (Changes, error) {
	opts.Watch = true
	body, err := request().VersionedParams(&opts, scheme.ParameterCodec).Stream(ctx)
	if err != nil {
		return nil, err
	}
	return decoded{partial.Changes(body)}, nil
}

type decoded struct{ watch.Decoder }

func (d decoded) Next() (watch.Event, bool) {
	verb, object, err := d.Decode()
	switch {
	case err == nil:
		return watch.Event{Type: verb, Object: object}, true
	case errors.Is(err, io.ErrUnexpectedEOF), utilnet.IsProbableEOF(err), utilnet.IsTimeout(err):
		return watch.Event{}, false
	}
	return watch.Event{Type: watch.Error, Object: &apierrors.NewInternalError(fmt.Errorf("read the watch: %w", err)).ErrStatus}, true
}

func (d decoded) Stop() { d.Close() }
