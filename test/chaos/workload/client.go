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

const (
	// writeTimeout limits all the tries of one write. It is longer than any restart of the API server.
	writeTimeout = 3 * time.Minute
	// requestTimeout limits each request.
	requestTimeout = 20 * time.Second
)

type apiObject interface {
	metav1.Object
	runtime.Object
}

// objectClient writes one object to the API server. It makes each write exactly once, even if the server is killed.
type objectClient struct {
	driver   *Driver
	api      rest.Interface
	resource string
	// object is our copy. Each write that leaves the object in place replaces it with the server's answer.
	object apiObject
	// newEmpty returns an object of the same type, to decode an answer into.
	newEmpty func() apiObject
}

// mutation is a request that changes the object.
type mutation struct {
	// newRequest is called for each try.
	newRequest func() *rest.Request
	// removesObject is true if the object is gone afterwards. It is false for a graceful deletion.
	removesObject bool
}

func (c *objectClient) createObject(ctx context.Context) (check.Write, error) {
	post := func() *rest.Request { return c.api.Post().Body(c.object) }
	return c.write(ctx, mutation{newRequest: post})
}

func (c *objectClient) updateStatus(ctx context.Context) (check.Write, error) {
	put := func() *rest.Request {
		return c.api.Put().Name(c.object.GetName()).SubResource("status").Body(c.object)
	}
	return c.write(ctx, mutation{newRequest: put})
}

func (c *objectClient) deleteObject(ctx context.Context, graceSeconds int64) (check.Write, error) {
	options := &metav1.DeleteOptions{
		GracePeriodSeconds: &graceSeconds,
		// No garbage collector runs, so the deletion must not wait for one.
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	return c.write(ctx, mutation{
		newRequest:    func() *rest.Request { return c.api.Delete().Name(c.object.GetName()).Body(options) },
		removesObject: graceSeconds == 0,
	})
}

// write stores a mutation, updates our copy of the object, and describes the write for the ledger.
func (c *objectClient) write(ctx context.Context, m mutation) (check.Write, error) {
	write := check.Write{Span: check.Span{From: time.Now()}, Resource: c.resource}
	answer, err := c.storeExactlyOnce(ctx, m)
	if err != nil {
		return write, fmt.Errorf("%s %s: %w", c.resource, c.object.GetName(), err)
	}
	write.To = time.Now()
	write.Version = answer.GetResourceVersion()

	if !m.removesObject {
		// The server keeps the managed fields if an update leaves them out, so there is no need to send them.
		answer.SetManagedFields(nil)
		c.object = answer
	}
	c.driver.writes.Add(1)
	return write, nil
}

// storeExactlyOnce retries a mutation until it is stored, and returns the server's answer. A request that failed may
// have been stored all the same, so it reads the object before each new try.
func (c *objectClient) storeExactlyOnce(ctx context.Context, m mutation) (apiObject, error) {
	mayBeStored := false
	try := func() (apiObject, error) {
		if mayBeStored {
			current, stored, err := c.readBack(ctx, m)
			if err != nil {
				return nil, err
			}
			if stored {
				c.driver.readBack.Add(1)
				return current, nil
			}
		}

		mayBeStored = true
		answer, err := c.send(ctx, m.newRequest())
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			return nil, backoff.Permanent(err)
		}
		return answer, err
	}

	policy := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond),
		backoff.WithMaxInterval(250*time.Millisecond),
		backoff.WithMaxElapsedTime(writeTimeout),
	)
	return backoff.RetryWithData(try, backoff.WithContext(policy, ctx))
}

// readBack gets the object, and reports whether an earlier try of the mutation was stored. If the object does not
// exist, current is empty.
func (c *objectClient) readBack(ctx context.Context, m mutation) (current apiObject, stored bool, err error) {
	current, err = c.send(ctx, c.api.Get().Name(c.object.GetName()))
	switch {
	case apierrors.IsNotFound(err):
		return current, m.removesObject, nil
	case err != nil:
		return nil, false, err
	case m.removesObject:
		return current, false, nil
	}
	// Nobody else writes the object, so a new version can only come from our mutation.
	return current, current.GetResourceVersion() != c.object.GetResourceVersion(), nil
}

// send makes a request once. The client must not retry by itself: only storeExactlyOnce knows when that is safe.
func (c *objectClient) send(ctx context.Context, request *rest.Request) (apiObject, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer := c.newEmpty()
	err := request.Namespace(Namespace).Resource(c.resource).MaxRetries(0).Do(ctx).Into(answer)
	return answer, err
}
