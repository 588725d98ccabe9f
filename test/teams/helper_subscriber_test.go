package teams

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// recorder collects what a subscriber receives as a line of words, such as
// "a b MISSED c". A word is the ID of an event given to the handler, MISSED for
// events.ErrMissed, or SKIPPED for events.ErrMalformed.
type recorder struct {
	mu    sync.Mutex
	words []string
}

func (r *recorder) add(word string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.words = append(r.words, word)
}

func (r *recorder) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.words, " ")
}

// await waits until everything recorded so far is exactly want.
func (r *recorder) await(t *testing.T, want string) {
	t.Helper()
	awaitText(t, "the subscriber", want, r.String)
}

// succeed is a handler that does nothing.
func succeed(context.Context, events.Event) error { return nil }

// subscribe runs a subscription that only records, until stop is called or the test ends.
func (c *client) subscribe(sub events.Subscription, received *recorder) (stop func()) {
	return c.subscribeWith(sub, received, succeed)
}

// subscribeWith is like subscribe, but also passes each event to handle after recording it.
func (c *client) subscribeWith(sub events.Subscription, received *recorder, handle events.Handler) (stop func()) {
	testsOnError := sub.OnError
	sub.OnError = func(err error) {
		c.t.Log(err)
		if testsOnError != nil {
			testsOnError(err)
		}
		switch {
		case errors.Is(err, events.ErrMissed):
			received.add("MISSED")
		case errors.Is(err, events.ErrMalformed):
			received.add("SKIPPED")
		}
	}
	recordAndHandle := func(ctx context.Context, event events.Event) error {
		received.add(event.ID)
		return handle(ctx, event)
	}

	ctx, cancel := context.WithCancel(c.t.Context())
	done := make(chan error)
	go func() { done <- events.Subscribe(ctx, c.nc, sub, recordAndHandle) }()

	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			c.t.Errorf("the subscription ended with: %v", err)
		}
	})
	c.t.Cleanup(stop)
	return stop
}

// blockOn returns a handler that blocks on the event with the given ID, until
// unblock is called or the test ends.
func blockOn(t *testing.T, id string) (handle events.Handler, unblock func()) {
	blocked, unblock := context.WithCancel(t.Context())
	handle = func(_ context.Context, event events.Event) error {
		if event.ID == id {
			<-blocked.Done()
		}
		return nil
	}
	return handle, unblock
}

// runNamedAndUnnamed runs a test twice, in parallel: with a subscription name, and with "".
func runNamedAndUnnamed(t *testing.T, test func(t *testing.T, name string)) {
	t.Parallel()
	for label, name := range map[string]string{"named": "team", "unnamed": ""} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}
