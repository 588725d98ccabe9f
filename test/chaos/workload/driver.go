// Package workload writes pods and Jobs to a real API server, and keeps a ledger of what it wrote. It does the work of
// the kubelet and the Job controller itself, so that nothing in the cluster changes without being in the ledger.
//
// A [Driver] runs several writers at once. Each writer makes up scripts from its own seeded random source, and runs
// them. A script is the list of writes that take one task through its life (script.go). Some tasks are interrupted on
// the way (interruption.go). A fault can add pods that are hard to handle (oversized.go, clocks.go and owners.go).
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/test/chaos/check"
)

const (
	// Namespace holds everything that the driver writes. The caller must create it.
	Namespace = "chaos"
	// NodeCount is how many nodes the pods are spread over. The caller must create them.
	NodeCount = 20

	writerCount = 8
	// scriptSeconds is about how long a script takes on average. At this length some tasks outlive a fault, and others
	// begin and end during one.
	scriptSeconds = 10
	// stepsPerScript is about how many writes a script makes on average.
	stepsPerScript = 7
)

// NodeName returns the name of the node with an index below NodeCount.
func NodeName(index int) string { return fmt.Sprintf("node-%d", index) }

// Driver writes the workload to one cluster.
type Driver struct {
	client kubernetes.Interface
	// customClient is for CustomKind.
	customClient rest.Interface
	seed         uint64

	// batches counts the calls to runWriters.
	batches atomic.Int64
	// writes and readBack are the counts of the same names in check.Ledger.
	writes, readBack atomic.Int64

	mu      sync.Mutex
	objects []*check.Object
}

// New returns a driver. The seed decides each writer's scripts and the order of their steps, as far as the clock
// lets it.
func New(config *rest.Config, seed uint64) (*Driver, error) {
	customClient, err := newCustomClient(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf // This encoding costs the API server least.
	client, err := kubernetes.NewForConfig(config)
	return &Driver{client: client, customClient: customClient, seed: seed}, err
}

// Writes returns the number of changes made so far.
func (d *Driver) Writes() int { return int(d.writes.Load()) }

// Ledger returns the record of all writes. It may be called only while nothing is being written.
func (d *Driver) Ledger() check.Ledger {
	return check.Ledger{Objects: d.objects, Writes: d.Writes(), ReadBack: int(d.readBack.Load())}
}

// Start runs random scripts in the background, at up to rate changes a second. The function that it returns completes
// the scripts that have begun, and then stops the writers. It may be called more than once.
func (d *Driver) Start(ctx context.Context, rate int) (finish func() error) {
	var stopping atomic.Bool
	done := make(chan error, 1)
	go func() {
		// The writers share the ticker, so the rate is their total.
		ticker := time.NewTicker(time.Second / time.Duration(rate))
		defer ticker.Stop()
		// A script takes longer when more of them share the rate. This many make it take about scriptSeconds.
		scriptsPerWriter := 1 + rate*scriptSeconds/writerCount/stepsPerScript

		done <- d.runWriters(ctx, func(ctx context.Context, w *writer) error {
			return w.interleaveScripts(ctx, scriptsPerWriter, ticker.C, &stopping)
		})
	}()
	return sync.OnceValue(func() error {
		stopping.Store(true)
		return <-done
	})
}

// AddRunningPods creates pods that keep running, as fast as it can.
func (d *Driver) AddRunningPods(ctx context.Context, count int) error {
	return d.runBarePods(ctx, count, keepsRunning)
}

// RunShortLivedPods creates, runs, fails and deletes pods, as fast as it can.
func (d *Driver) RunShortLivedPods(ctx context.Context, count int) error {
	return d.runBarePods(ctx, count, fails)
}

func (d *Driver) runBarePods(ctx context.Context, count int, end outcome) error {
	return d.runScripts(ctx, count, func(w *writer, _ int) script { return w.barePodScript(end, nil) })
}

// runScripts runs a script for each index below count, as fast as it can. Each writer runs one script at a time.
func (d *Driver) runScripts(ctx context.Context, count int, newScript func(w *writer, index int) script) error {
	indexes := make(chan int, count)
	for index := range count {
		indexes <- index
	}
	close(indexes)

	return d.runWriters(ctx, func(ctx context.Context, w *writer) error {
		for index := range indexes {
			for _, step := range newScript(w, index) {
				if err := step(ctx); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// runWriters calls work once for each of a new batch of writers, concurrently, and waits for them all.
func (d *Driver) runWriters(ctx context.Context, work func(context.Context, *writer) error) error {
	batch := uint64(d.batches.Add(1))
	group, ctx := errgroup.WithContext(ctx)
	for i := range uint64(writerCount) {
		w := &writer{
			driver:     d,
			rand:       rand.New(rand.NewPCG(d.seed, batch*writerCount+i)),
			namePrefix: fmt.Sprintf("b%dw%d", batch, i),
		}
		group.Go(func() error { return work(ctx, w) })
	}
	if err := group.Wait(); err != nil {
		return errors.Join(errors.New("the workload could not write"), err)
	}
	return nil
}

// addToLedger names an entry and adds it to the ledger. Only the object's own script changes the entry afterwards, so
// that needs no lock.
func (d *Driver) addToLedger(entry *check.Object, kind, uid, name, taskID string) {
	entry.Key = check.Key{Kind: kind, UID: uid}
	entry.Name = name
	entry.Task = taskID

	d.mu.Lock()
	defer d.mu.Unlock()
	d.objects = append(d.objects, entry)
}

// expect records in a ledger entry that a write must produce an event with this verb.
func expect(entry *check.Object, write check.Write, verb string) {
	entry.Changes = append(entry.Changes, check.Change{Verb: verb, Write: write})
}
