package teams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// failOn returns a handler that fails on the event with the given ID, the first so many times.
func failOn(id string, times int32) events.Handler {
	var tries atomic.Int32
	return func(_ context.Context, event events.Event) error {
		if event.ID == id && tries.Add(1) <= times {
			return errors.New("not now")
		}
		return nil
	}
}

// numberedNames returns "000 001 002 ..." with count names.
func numberedNames(count int) string {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf("%03d", i))
	}
	return strings.Join(names, " ")
}

func TestANamedSubscriptionBeginsWithTheNextEventAndResumes(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	received := &recorder{}
	sub := events.Subscription{Name: "team"}

	c.failPods("old")
	stop := c.subscribe(sub, received)
	c.awaitIdle("team")
	c.failPods("a")
	received.await(t, "a")

	stop()
	c.failPods("b c")
	c.subscribe(sub, received)
	received.await(t, "a b c")
}

func TestFiltersMayOverlapAndMalformedMessagesAreSkipped(t *testing.T) {
	runNamedAndUnnamed(t, func(t *testing.T, name string) {
		c := startServerWithStream(t)
		must(c.js.Publish(t.Context(), "taskwire.prod.ml.pod.failed", []byte("garbage")))(t)
		c.publish(
			sampleEvent("a", events.PodFailed, "ml"),
			sampleEvent("unwanted", events.PodRunning, "vision"),
			sampleEvent("b", events.PodFailed, "vision"),
			sampleEvent("unwanted", events.NodeReady, ""),
			sampleEvent("c", events.TaskRunning, "ml"),
		)

		podFailed := events.Of(events.PodFailed)
		overlapping := []events.Filter{podFailed.In("vision"), podFailed, podFailed, {Namespace: "ml"}}
		received := &recorder{}
		c.subscribe(events.Subscription{Name: name, FromStart: true, Filters: overlapping}, received)
		received.await(t, "SKIPPED a b c")
	})
}

func TestReplayFromATime(t *testing.T) {
	runNamedAndUnnamed(t, func(t *testing.T, name string) {
		c := startServerWithStream(t)
		c.failPods("a")
		sub := events.Subscription{Name: name, Since: time.Now()}
		c.failPods("b c")

		received := &recorder{}
		stop := c.subscribe(sub, received)
		received.await(t, "b c")
		stop()

		t.Log("a new subscription asks for the same time, after those events have expired")
		c.expireAllMessages()
		c.failPods("d")
		if name != "" {
			sub.Name = "another-" + name
		}
		receivedLater := &recorder{}
		c.subscribe(sub, receivedLater)
		receivedLater.await(t, "MISSED d")
	})
}

func TestAFailingEventHoldsBackAnOrderedSubscription(t *testing.T) {
	runNamedAndUnnamed(t, func(t *testing.T, name string) {
		c := startServerWithStream(t)
		c.failPods("a b c")

		received := &recorder{}
		c.subscribeWith(events.Subscription{Name: name, Ordered: true, FromStart: true}, received, failOn("b", 2))
		received.await(t, "a b b b c")
	})
}

func TestAFailingEventDoesNotHoldBackAnUnorderedSubscription(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	c.failPods("a b")

	succeeded := &recorder{}
	var handledB atomic.Bool
	failAUntilB := func(_ context.Context, event events.Event) error {
		if event.ID == "a" && !handledB.Load() {
			return errors.New("not before b")
		}
		handledB.Store(true)
		succeeded.add(event.ID)
		return nil
	}
	c.subscribeWith(events.Subscription{Name: "team", FromStart: true}, &recorder{}, failAUntilB)
	succeeded.await(t, "b a")
}

func TestProcessesWithTheSameNameShareTheEvents(t *testing.T) {
	t.Parallel()
	const processes = 3
	c := startServerWithStream(t)
	names := numberedNames(100)
	c.failPods(names)

	// No process finishes an event until each has one, so none can take them all.
	var allBusy sync.WaitGroup
	allBusy.Add(processes)
	received := &recorder{}
	for range processes {
		markBusy := sync.OnceFunc(allBusy.Done)
		waitForOthers := func(context.Context, events.Event) error {
			markBusy()
			allBusy.Wait()
			return nil
		}
		// If the test fails because a process gets no event, the others must not wait forever.
		context.AfterFunc(t.Context(), markBusy)
		connect(t, c.url).subscribeWith(events.Subscription{Name: "team", FromStart: true}, received, waitForOthers)
	}

	awaitText(t, "each event once", names, func() string {
		sorted := slices.Sorted(strings.FieldsSeq(received.String()))
		return strings.Join(sorted, " ")
	})
}

func TestProcessesOfAnOrderedSubscriptionKeepTheOrder(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	received := &recorder{}
	sub := events.Subscription{Name: "team", Ordered: true, FromStart: true}
	failOnce := failOn("020", 1)
	for range 3 {
		connect(t, c.url).subscribeWith(sub, received, failOnce)
	}

	names := numberedNames(50)
	c.failPods(names)
	received.await(t, strings.Replace(names, "020", "020 020", 1))
}

func TestASlowHandlerKeepsItsEvent(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	received := &recorder{}
	sub := events.Subscription{Name: "team", FromStart: true}

	// Create the consumer, and shorten its AckWait so that the test need not take long.
	stop := c.subscribe(sub, received)
	c.awaitIdle("team")
	stop()
	cfg := c.consumerConfig("team")
	cfg.AckWait = 3 * time.Second
	must(c.stream().UpdateConsumer(t.Context(), cfg))(t)

	outlastAckWait := func(context.Context, events.Event) error {
		time.Sleep(cfg.AckWait + time.Second)
		return nil
	}
	for range 2 {
		c.subscribeWith(sub, received, outlastAckWait)
	}
	c.failPods("a")
	received.await(t, "a")

	c.awaitIdle("team")
	if got := received.String(); got != "a" {
		t.Errorf("the handlers got %q, want the event only once", got)
	}
}

func TestASubscriptionSurvivesARestartOfTheServer(t *testing.T) {
	runNamedAndUnnamed(t, func(t *testing.T, name string) {
		server := testenv.NATS(t)
		c := connectAndCreateStream(t, server.URL())
		received := &recorder{}
		c.subscribe(events.Subscription{Name: name, FromStart: true}, received)
		c.failPods("a")
		received.await(t, "a")
		c.awaitIdleIfNamed(name)

		server.Stop()
		server.Start()
		connect(t, c.url).failPods("b c")
		received.await(t, "a b c")
	})
}

func TestASubscriptionThatCannotBeCreatedSaysWhy(t *testing.T) {
	t.Parallel()
	withStream := startServerWithStream(t)
	withoutStream := connect(t, testenv.NATS(t).URL())
	loadFromBadURL := func(ctx context.Context) (events.Position, error) {
		return events.Archive{URL: "8470"}.Pods(ctx, nil, nil)
	}

	tests := []struct {
		client  *client
		sub     events.Subscription
		wantErr string
	}{
		{client: withoutStream, sub: events.Subscription{}, wantErr: "start a Taskwire service"},
		{client: withStream, sub: events.Subscription{FromStart: true, Since: time.Now()}, wantErr: "set only one"},
		{client: withStream, sub: events.Subscription{Name: "my.team"}, wantErr: "invalid consumer name"},
		{client: withStream, sub: events.Subscription{Load: loadFromBadURL}, wantErr: "is not like http://"},
	}
	for _, test := range tests {
		err := events.Subscribe(t.Context(), test.client.nc, test.sub, succeed)
		if err == nil || !strings.Contains(err.Error(), test.wantErr) {
			t.Errorf("got %v, want %q", err, test.wantErr)
		}
	}
}
