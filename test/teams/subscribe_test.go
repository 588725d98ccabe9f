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

// bothWays runs a test for a subscription with a name and for one with none.
func bothWays(t *testing.T, test func(t *testing.T, name string)) {
	t.Parallel()
	for way, name := range map[string]string{"named": "team", "unnamed": ""} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

// failing returns an error for an event the first so many times.
func failing(id string, times int32) events.Handler {
	var tries atomic.Int32
	return func(_ context.Context, e events.Event) error {
		if e.ID == id && tries.Add(1) <= times {
			return errors.New("not now")
		}
		return nil
	}
}

func TestANamedSubscriptionBeginsWithTheNextEventAndResumes(t *testing.T) {
	t.Parallel()
	l, d, sub := newStream(t), &diary{}, events.Subscription{Name: "team"}
	l.fail("old")
	stop := l.subscribe(sub, d)
	l.awaitIdle("team")
	l.fail("a")
	d.await(t, "a")
	stop()
	l.fail("b c")
	l.subscribe(sub, d)
	d.await(t, "a b c")
}

func TestFiltersMayOverlapAndWhatIsNoEventIsSkipped(t *testing.T) {
	bothWays(t, func(t *testing.T, name string) {
		l, d := newStream(t), &diary{}
		must(l.js.Publish(t.Context(), "taskwire.prod.ml.pod.failed", []byte("garbage")))(t)
		l.publish(named("a", events.PodFailed, "ml"), named("no", events.PodRunning, "vision"), named("b", events.PodFailed, "vision"),
			named("no", events.NodeReady, ""), named("c", events.TaskRunning, "ml"))
		failed := events.Of(events.PodFailed)
		l.subscribe(events.Subscription{Name: name, FromStart: true, Filters: []events.Filter{failed.In("vision"), failed, failed, {Namespace: "ml"}}}, d)
		d.await(t, "SKIPPED a b c")
	})
}

func TestReplayFromATime(t *testing.T) {
	bothWays(t, func(t *testing.T, name string) {
		l, d, late := newStream(t), &diary{}, &diary{}
		l.fail("a")
		sub := events.Subscription{Name: name, Since: time.Now()}
		l.fail("b c")
		stop := l.subscribe(sub, d)
		d.await(t, "b c")
		stop()

		l.expire()
		l.fail("d")
		sub.Name = strings.Repeat(name, 2)
		l.subscribe(sub, late)
		late.await(t, "MISSED d")
	})
}

func TestAnEventThatFailsHoldsBackTheRestOnlyIfOrdered(t *testing.T) {
	bothWays(t, func(t *testing.T, name string) {
		l, d := newStream(t), &diary{}
		l.fail("a b c")
		l.subscribe(events.Subscription{Name: name, Ordered: true, FromStart: true}, d, failing("b", 2))
		d.await(t, "a b b b c")
	})
	t.Run("unordered", func(t *testing.T) {
		l, passed, handled := newStream(t), atomic.Bool{}, &diary{}
		l.fail("a b")
		l.subscribe(events.Subscription{Name: "team", FromStart: true}, &diary{}, func(_ context.Context, e events.Event) error {
			if e.ID == "a" && !passed.Load() {
				return errors.New("not before b")
			}
			passed.Store(true)
			handled.note(e.ID)
			return nil
		})
		handled.await(t, "b a")
	})
}

func numbers(n int) string {
	var all []string
	for i := range n {
		all = append(all, fmt.Sprintf("%03d", i))
	}
	return strings.Join(all, " ")
}

func TestProcessesOfOneNameShareTheEvents(t *testing.T) {
	t.Parallel()
	l, d, want := newStream(t), &diary{}, numbers(100)
	l.fail(want)
	var allBusy sync.WaitGroup // Nobody finishes an event until each has one.
	allBusy.Add(3)
	for range 3 {
		busy := sync.OnceFunc(allBusy.Done)
		connect(t, l.url).subscribe(events.Subscription{Name: "team", FromStart: true}, d, func(ctx context.Context, _ events.Event) error {
			defer context.AfterFunc(ctx, busy)()
			busy()
			allBusy.Wait()
			return nil
		})
	}
	await(t, "each event once", want, func() string { return strings.Join(slices.Sorted(strings.FieldsSeq(d.String())), " ") })
}

func TestProcessesOfAnOrderedSubscriptionKeepTheOrder(t *testing.T) {
	t.Parallel()
	l, d, once := newStream(t), &diary{}, failing("020", 1)
	for range 3 {
		connect(t, l.url).subscribe(events.Subscription{Name: "team", Ordered: true, FromStart: true}, d, once)
	}
	l.fail(numbers(50))
	d.await(t, strings.Replace(numbers(50), "020", "020 020", 1))
}

func TestASlowHandlerKeepsItsEvent(t *testing.T) {
	t.Parallel()
	l, d, sub := newStream(t), &diary{}, events.Subscription{Name: "team", FromStart: true}
	stop := l.subscribe(sub, d)
	l.awaitIdle("team")
	stop()
	cfg := must(l.stream().Consumer(t.Context(), "team"))(t).CachedInfo().Config
	cfg.AckWait = 3 * time.Second
	must(l.stream().UpdateConsumer(t.Context(), cfg))(t)
	for range 2 {
		l.subscribe(sub, d, func(context.Context, events.Event) error {
			time.Sleep(cfg.AckWait + time.Second)
			return nil
		})
	}
	l.fail("a")
	d.await(t, "a")
	l.awaitIdle("team")
	if got := d.String(); got != "a" {
		t.Errorf("the handlers got %q", got)
	}
}

func TestARestartOfTheServerIsRiddenOut(t *testing.T) {
	bothWays(t, func(t *testing.T, name string) {
		server, d := testenv.NATS(t), &diary{}
		l := connect(t, server.URL()).createStream()
		l.subscribe(events.Subscription{Name: name, FromStart: true}, d)
		l.fail("a")
		if d.await(t, "a"); name != "" {
			l.awaitIdle(name)
		}
		server.Stop()
		server.Start()
		connect(t, l.url).fail("b c")
		d.await(t, "a b c")
	})
}

func TestAStreamThatIsCreatedAgainIsReadFromItsStart(t *testing.T) {
	bothWays(t, func(t *testing.T, name string) {
		l, d := newStream(t), &diary{}
		l.fail("a b c")
		l.subscribe(events.Subscription{Name: name, FromStart: true}, d)
		d.await(t, "a b c")
		must(0, l.js.DeleteStream(t.Context(), events.Stream))(t)
		l.createStream().fail("d e f g")
		d.await(t, "a b c MISSED d e f g")
	})
}

func TestARestoredStreamIsReportedThoughItHasGrownAgain(t *testing.T) {
	for _, since := range []string{"d", "d e", "d e f g"} {
		t.Run(since, func(t *testing.T) {
			bothWays(t, func(t *testing.T, name string) {
				server, d := testenv.NATS(t), &diary{}
				l := connect(t, server.URL()).createStream()
				l.subscribe(events.Subscription{Name: name, FromStart: true}, d)
				l.fail("a")
				if d.await(t, "a"); name != "" {
					l.awaitIdle(name)
				}
				backup := server.Copy()
				connect(t, l.url).fail("b c")
				d.await(t, "a b c")
				connect(t, backup.URL()).fail(since)
				server.RestoreFrom(backup)
				d.await(t, "a b c MISSED "+since)
			})
		})
	}
}

func TestARestoreIsReportedThoughNoPullSawTheServerGo(t *testing.T) {
	for _, since := range []string{"", " d e f"} {
		t.Run(since, func(t *testing.T) {
			bothWays(t, func(t *testing.T, name string) {
				server, d := testenv.NATS(t), &diary{}
				l := connect(t, server.URL()).createStream()
				stalled, resume := context.WithCancel(t.Context())
				l.subscribe(events.Subscription{Name: name, FromStart: true}, d, func(_ context.Context, e events.Event) error {
					if e.ID == "c" {
						<-stalled.Done()
					}
					return nil
				})
				l.fail("a")
				if d.await(t, "a"); name != "" {
					l.awaitIdle(name)
				}
				backup := server.Copy()
				connect(t, l.url).fail("b c")
				d.await(t, "a b c")
				connect(t, backup.URL()).fail(since)
				server.RestoreFrom(backup)
				testenv.Eventually(t, "the subscriber to reconnect", l.nc.Flush)
				resume()
				d.await(t, "a b c MISSED"+since)
			})
		})
	}
}

func TestRetentionThatOvertakesARunningSubscriptionIsReported(t *testing.T) {
	bothWays(t, func(t *testing.T, name string) {
		l, d := newStream(t), &diary{}
		stalled, resume := context.WithCancel(t.Context())
		l.fail("a")
		l.subscribe(events.Subscription{Name: name, FromStart: true}, d, func(context.Context, events.Event) error {
			<-stalled.Done()
			return nil
		})
		d.await(t, "a")
		l.fail("lost")
		l.expire()
		resume()
		d.await(t, "a MISSED")
		l.fail("b")
		d.await(t, "a MISSED b")
	})
}

func TestRetentionIsReportedAfterAStopOnlyIfItTookWhatWasUnread(t *testing.T) {
	t.Parallel()
	l, d, sub := newStream(t), &diary{}, events.Subscription{Name: "team", FromStart: true}
	for _, step := range []struct{ expired, kept, want string }{{"", "a", "a"}, {"", "b", "a b"}, {"lost", "c", "a b MISSED c"}, {"", "d", "a b MISSED c d"}} {
		l.fail(step.expired)
		l.expire()
		l.fail(step.kept)
		stop := l.subscribe(sub, d)
		d.await(t, step.want)
		l.awaitIdle("team")
		stop()
	}
}

func TestTheCurrentStateComesFirstAndAgainAfterALoss(t *testing.T) {
	bothWays(t, func(t *testing.T, name string) {
		l, d := newStream(t), &diary{}
		l.fail("a b")
		archive := l.startArchiver()
		stalled, resume := context.WithCancel(t.Context())
		duringLoad := sync.OnceFunc(func() { l.fail("c") })
		l.subscribe(events.Subscription{Name: name, Load: func(ctx context.Context) (events.Position, error) {
			var pods []string
			at, err := archive.Pods(ctx, map[string][]string{"limit": {"1"}}, func(_ context.Context, pod events.Data) error {
				pods = append(pods, pod.Pod.Name)
				return nil
			})
			duringLoad()
			slices.Sort(pods)
			d.note(fmt.Sprint(pods))
			return at, err
		}}, d, func(context.Context, events.Event) error {
			<-stalled.Done()
			return nil
		})
		d.await(t, "[a b] c")
		l.fail("d")
		archive.awaitCaughtUp()
		l.expire()
		resume()
		d.await(t, "[a b] c MISSED [a b c d]")
		l.fail("e")
		d.await(t, "[a b] c MISSED [a b c d] e")
	})
}

func TestASubscriptionThatCannotBeMadeSaysWhy(t *testing.T) {
	t.Parallel()
	l, bare := newStream(t), connect(t, testenv.NATS(t).URL())
	noArchiver := func(ctx context.Context) (events.Position, error) {
		return events.Archive{URL: "8470"}.Pods(ctx, nil, nil)
	}
	for _, tc := range []struct {
		on   *login
		sub  events.Subscription
		want string
	}{
		{bare, events.Subscription{}, "start a Taskwire service"},
		{l, events.Subscription{FromStart: true, Since: time.Now()}, "set only one"},
		{l, events.Subscription{Name: "my.team"}, "invalid consumer name"},
		{l, events.Subscription{Load: noArchiver}, "is not like http://"},
	} {
		err := events.Subscribe(t.Context(), tc.on.nc, tc.sub, failing("", 0))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}
