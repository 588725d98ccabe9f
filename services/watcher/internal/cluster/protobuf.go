package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/internal/util/pace"
	"github.com/taskwire/taskwire/services/watcher/internal/kubeapi"
	"github.com/taskwire/taskwire/services/watcher/internal/partial"
)

// builtinResource describes a kind that every cluster serves in version v1, given the client for its API group.
func builtinResource(group rest.Interface, kind, name string) Resource {
	namespaced := kind != "Node" && kind != "Namespace"
	return Resource{
		Kind:       schema.GroupKind{Group: group.APIVersion().Group, Kind: kind},
		Version:    "v1",
		Name:       name,
		Namespaced: namespaced,
		ClientFor: func(namespace string) Client {
			if !namespaced {
				namespace = metav1.NamespaceNone
			}
			return protobufClient{group: group, resource: name, namespace: namespace}
		},
	}
}

// protobufClient reads a built-in kind. Its lists and watches decode only the fields that package partial names.
type protobufClient struct {
	group     rest.Interface
	resource  string
	namespace string // empty for the whole cluster
}

func (c protobufClient) request(opts runtime.Object) *rest.Request {
	return c.group.Get().
		NamespaceIfScoped(c.namespace, c.namespace != "").
		Resource(c.resource).
		VersionedParams(opts, kubeapi.ParameterCodec)
}

func (c protobufClient) Get(ctx context.Context, name string, opts metav1.GetOptions) (runtime.Object, error) {
	return c.request(&opts).Name(name).MaxRetries(0).Do(ctx).Get()
}

func (c protobufClient) List(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	body, err := c.request(&opts).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return partial.ReadList(body, int(opts.Limit))
}

func (c protobufClient) Watch(ctx context.Context, opts metav1.ListOptions) (WatchStream, error) {
	opts.Watch = true
	body, err := c.request(&opts).Stream(ctx)
	if err != nil {
		return nil, err
	}
	return decoderStream{ctx: ctx, decoder: partial.NewWatchDecoder(body), pacer: pace.New(busyWatchPause)}, nil
}

// busyWatchPause is how long a busy watch lets changes gather before it reads on. They gather in HTTP/2's buffer of
// 4 MiB, so the API server is not held up.
const busyWatchPause = 40 * time.Millisecond

// decoderStream adapts a decoder of a watch's body to [WatchStream].
type decoderStream struct {
	// ctx is that of the watch's request.
	ctx     context.Context
	decoder *partial.WatchDecoder
	pacer   *pace.Pacer
}

// Next treats errors as client-go's own watches do: a lost connection closes the watch, and anything else is delivered
// as an event of type Error.
func (s decoderStream) Next() (watch.Event, bool) {
	if s.decoder.IsDrained() {
		s.pacer.PauseIfBusy(s.ctx)
	}
	eventType, object, err := s.decoder.Decode()
	if err == nil {
		s.pacer.Count()
		return watch.Event{Type: eventType, Object: object}, true
	}
	if isConnectionLost(err) {
		return watch.Event{}, false
	}
	failure := apierrors.NewInternalError(fmt.Errorf("read the watch: %w", err))
	return watch.Event{Type: watch.Error, Object: &failure.ErrStatus}, true
}

func (s decoderStream) Stop() { s.decoder.Close() }

func isConnectionLost(err error) bool {
	return errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err)
}
