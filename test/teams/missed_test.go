package teams

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestAStreamThatIsCreatedAgainIsReadFromItsStart(t *testing.T) {
	runNamedAndUnnamed(t, func(t *testing.T, name string) {
		c := startServerWithStream(t)
		c.failPods("a b c")
		received := &recorder{}
		c.subscribe(events.Subscription{Name: name, FromStart: true}, received)
		received.await(t, "a b c")

		check(t, c.js.DeleteStream(t.Context(), events.Stream))
		c.createStream()
		c.failPods("d e f g")
		received.await(t, "a b c MISSED d e f g")
	})
}

// restoreMidStream has a subscriber receive "a b c", and then restores its
// server from a backup that was taken after "a". By the time that the subscriber
// can reconnect, the restored stream also holds the events in afterRestore.
func restoreMidStream(t *testing.T, name string, handle events.Handler, afterRestore string) (*client, *recorder) {
	t.Helper()
	server := testenv.NATS(t)
	c := connectAndCreateStream(t, server.URL())
	received := &recorder{}
	c.subscribeWith(events.Subscription{Name: name, FromStart: true}, received, handle)
	c.failPods("a")
	received.await(t, "a")
	c.awaitIdleIfNamed(name)

	backup := server.Copy()
	connect(t, c.url).failPods("b c")
	received.await(t, "a b c")

	connect(t, backup.URL()).failPods(afterRestore)
	server.RestoreFrom(backup)
	return c, received
}

func TestARestoreIsReportedEvenIfTheStreamHasGrownAgain(t *testing.T) {
	// The restored stream ends before, at and after the old stream's last sequence.
	for _, afterRestore := range []string{"d", "d e", "d e f g"} {
		t.Run(afterRestore, func(t *testing.T) {
			runNamedAndUnnamed(t, func(t *testing.T, name string) {
				_, received := restoreMidStream(t, name, succeed, afterRestore)
				received.await(t, "a b c MISSED "+afterRestore)
			})
		})
	}
}

// The handler is busy for the whole outage, so no failed pull gives the restore away.
func TestARestoreIsReportedEvenIfNoPullFailed(t *testing.T) {
	for _, afterRestore := range []string{"", "d e f"} {
		t.Run(afterRestore, func(t *testing.T) {
			runNamedAndUnnamed(t, func(t *testing.T, name string) {
				handle, unblock := blockOn(t, "c")
				c, received := restoreMidStream(t, name, handle, afterRestore)
				testenv.Eventually(t, "the subscriber to reconnect", c.nc.Flush)

				unblock()
				received.await(t, strings.TrimSpace("a b c MISSED "+afterRestore))
			})
		})
	}
}

func TestRetentionThatOvertakesARunningSubscriptionIsReported(t *testing.T) {
	runNamedAndUnnamed(t, func(t *testing.T, name string) {
		c := startServerWithStream(t)
		c.failPods("a")
		received := &recorder{}
		handle, unblock := blockOn(t, "a")
		c.subscribeWith(events.Subscription{Name: name, FromStart: true}, received, handle)
		received.await(t, "a")

		c.failPods("lost")
		c.expireAllMessages()
		unblock()
		received.await(t, "a MISSED")

		c.failPods("b")
		received.await(t, "a MISSED b")
	})
}

func TestRetentionIsReportedAfterARestartOnlyIfItRemovedUnreadEvents(t *testing.T) {
	t.Parallel()
	c := startServerWithStream(t)
	received := &recorder{}

	// Before each run, everything on the stream expires, and one more event is published.
	runs := []struct{ expiresUnread, published, wantSoFar string }{
		{published: "a", wantSoFar: "a"},
		{published: "b", wantSoFar: "a b"},
		{expiresUnread: "lost", published: "c", wantSoFar: "a b MISSED c"},
		{published: "d", wantSoFar: "a b MISSED c d"},
	}
	for _, run := range runs {
		c.failPods(run.expiresUnread)
		c.expireAllMessages()
		c.failPods(run.published)

		stop := c.subscribe(events.Subscription{Name: "team", FromStart: true}, received)
		received.await(t, run.wantSoFar)
		c.awaitIdle("team")
		stop()
	}
}

func TestLoadRunsFirstAndAgainAfterALoss(t *testing.T) {
	runNamedAndUnnamed(t, func(t *testing.T, name string) {
		c := startServerWithStream(t)
		c.failPods("a b")
		archive := c.startArchiver()
		received := &recorder{}

		// Each Load is recorded as the list of its pods, such as "[a b]". Pod c fails
		// during the first Load, too late for its list.
		failPodCOnce := sync.OnceFunc(func() { c.failPods("c") })
		load := func(ctx context.Context) (events.Position, error) {
			var pods []string
			onePerPage := url.Values{"limit": {"1"}}
			position, err := archive.Pods(ctx, onePerPage, func(_ context.Context, data events.Data) error {
				pods = append(pods, data.Pod.Name)
				return nil
			})
			failPodCOnce()
			slices.Sort(pods)
			received.add(fmt.Sprint(pods))
			return position, err
		}
		handle, unblock := blockOn(t, "c")
		c.subscribeWith(events.Subscription{Name: name, Load: load}, received, handle)
		received.await(t, "[a b] c")

		t.Log("pod d's event expires while the handler is busy")
		c.failPods("d")
		archive.awaitCaughtUp()
		c.expireAllMessages()
		unblock()
		received.await(t, "[a b] c MISSED [a b c d]")

		c.failPods("e")
		received.await(t, "[a b] c MISSED [a b c d] e")
	})
}
