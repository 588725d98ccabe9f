// Package fleet simulates a month of a GPU cluster in which a few nodes are bad, to see whether
// the repair list finds them.
//
// The simulation makes only Kubernetes objects and log lines. The watcher's and the notifier's
// cores turn them into events, and a real archiver stores those. Start with [Measure].
//
//   - nodes.go has the nodes, and what a node does when it fails.
//   - jobs.go places the work and runs it, and pods.go makes its Kubernetes objects.
//   - faults.go has the bad nodes and the one-off faults.
//   - bystanders.go has all the trouble that must count against no node.
//
// All randomness comes from the seed, so a seed always gives the same month.
package fleet

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	day = 24 * time.Hour
	// month is a little less than the repair list's window, so that all of it is in there.
	month = 30*day - time.Hour
)

// world is the state of one simulation.
type world struct {
	random   *rand.Rand
	watcher  *normalize.Core
	notifier *alerting.Core
	emit     func(*events.Event)

	start, now time.Time
	// agenda is what is still to happen, the earliest first.
	agenda          []happening
	resourceVersion int

	nodes []*node
	// podsByUID has the pods that have not been deleted.
	podsByUID map[string]*pod
	jobCount  int
}

type happening struct {
	at time.Time
	do func()
}

// simulate plays a month that ends now, and passes each event to emit.
func simulate(seed uint64, nodeCount int, emit func(*events.Event)) *world {
	start := time.Now().UTC().Truncate(time.Second).Add(-month)
	w := &world{
		random:    rand.New(rand.NewPCG(seed, 0)),
		watcher:   normalize.New(normalize.Config{Cluster: "prod"}),
		notifier:  alerting.New(alerting.Defaults),
		emit:      emit,
		start:     start,
		now:       start,
		podsByUID: map[string]*pod{},
	}
	w.watcher.SetLogReader(w)

	w.addNodes(nodeCount)
	w.planFaults()
	w.planOperations()
	w.submitJobs()
	w.runUntil(start.Add(month))
	return w
}

// after plans something, which comes after all that is planned for the same time.
func (w *world) after(delay time.Duration, do func()) {
	at := w.now.Add(delay)
	index, _ := slices.BinarySearchFunc(w.agenda, at, func(h happening, at time.Time) int {
		return cmp.Or(h.at.Compare(at), -1)
	})
	w.agenda = slices.Insert(w.agenda, index, happening{at: at, do: do})
}

// runUntil lets the agenda and the watcher's timers take their turns.
func (w *world) runUntil(end time.Time) {
	for len(w.agenda) > 0 && w.agenda[0].at.Before(end) {
		if due := w.watcher.Due(); !due.IsZero() && !due.After(w.agenda[0].at) {
			w.now = times.Latest(w.now, due)
			w.publish(w.watcher.Tick(w.now))
			continue
		}
		next := w.agenda[0]
		w.agenda = w.agenda[1:]
		w.now = next.at
		next.do()
	}
}

// show has the watcher see an object, which the caller must not change afterwards.
func (w *world) show(object metav1.Object) { w.observe(normalize.Observation{Object: object}) }

func (w *world) showDeleted(object metav1.Object) {
	w.observe(normalize.Observation{Object: object, Deleted: true})
}

func (w *world) observe(observation normalize.Observation) {
	w.resourceVersion++
	observation.Object.SetResourceVersion(strconv.Itoa(w.resourceVersion))
	w.publish(w.watcher.Observe(observation, w.now))
}

// publish emits the watcher's events, and the alerts that they lead to.
func (w *world) publish(records []record.Record) {
	for _, r := range records {
		if r.Event == nil {
			continue
		}
		w.emit(r.Event)
		for _, alert := range w.notifier.Handle(r.Event, w.now) {
			if alert.Event != nil {
				w.emit(alert.Event)
			}
		}
	}
}

func (w *world) timestamp() metav1.Time { return metav1.NewTime(w.now) }

// roughly returns between a half and one and a half times d, in whole seconds.
func (w *world) roughly(d time.Duration) time.Duration {
	return (d/2 + w.upTo(d)).Truncate(time.Second)
}

// upTo returns less than d, in whole seconds.
func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d))).Truncate(time.Second)
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func pick[T any](w *world, choices []T) T { return choices[w.random.IntN(len(choices))] }
