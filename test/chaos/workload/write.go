package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// patience outlasts any restart of the API server.
const patience = 3 * time.Minute

type object interface {
	metav1.Object
	runtime.Object
}

// remote is one object on the API server, and the driver's copy of it.
type remote struct {
	*Driver
	api      rest.Interface
	resource string
	object   object
	blank    func() object
}

func (r *remote) create(ctx context.Context) (check.Write, error) {
	return r.write(ctx, func() *rest.Request { return r.api.Post().Body(r.object) }, false)
}

func (r *remote) updateStatus(ctx context.Context) (check.Write, error) {
	return r.write(ctx, func() *rest.Request {
		return r.api.Put().Name(r.object.GetName()).SubResource("status").Body(r.object)
	}, false)
}

func (r *remote) delete(ctx context.Context, grace int64) (check.Write, error) {
	// No garbage collector runs, so nothing may wait for one.
	options := &metav1.DeleteOptions{GracePeriodSeconds: &grace, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return r.write(ctx, func() *rest.Request { return r.api.Delete().Name(r.object.GetName()).Body(options) }, grace == 0)
}

// write makes a change exactly once. A request that failed may have been stored,
// so it reads back before it tries again. Nobody else writes the object, so any
// new version is this change.
func (r *remote) write(ctx context.Context, request func() *rest.Request, removes bool) (check.Write, error) {
	w := check.Write{Span: check.Span{From: time.Now()}, Resource: r.resource}
	var answer object
	doubtful := false
	err := backoff.Retry(func() error {
		if doubtful {
			answer = r.blank()
			err := r.do(ctx, r.api.Get().Name(r.object.GetName()), answer)
			gone := apierrors.IsNotFound(err)
			if err != nil && !gone {
				return err
			}
			if removes && gone || !removes && !gone && answer.GetResourceVersion() != r.object.GetResourceVersion() {
				r.doubts.Add(1)
				return nil
			}
		}
		doubtful, answer = true, r.blank()
		err := r.do(ctx, request(), answer)
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(250*time.Millisecond), backoff.WithMaxElapsedTime(patience),
	), ctx))
	if err != nil {
		return w, fmt.Errorf("%s %s: %w", r.resource, r.object.GetName(), err)
	}
	w.To, w.Version = time.Now(), answer.GetResourceVersion()
	if !removes {
		answer.SetManagedFields(nil) // Left out, they are kept, and cost nothing to send.
		r.object = answer
	}
	r.writes.Add(1)
	return w, nil
}

func (r *remote) do(ctx context.Context, request *rest.Request, into object) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return request.Namespace(Namespace).Resource(r.resource).MaxRetries(0).Do(ctx).Into(into)
}
