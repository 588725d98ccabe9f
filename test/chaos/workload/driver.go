// Package workload writes seeded pods and Jobs to a real API server, and keeps
// the ledger of what it wrote. It plays the kubelet and the Job controller
// itself, so that nothing changes without the ledger knowing.
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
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
	// Namespace holds everything that the driver writes.
	Namespace = "chaos"
	// Nodes is how many nodes the pods are spread over.
	Nodes = 20

	writers = 8
	// lifetime is about how long a story lasts, in seconds: some span a fault,
	// and some fit inside one.
	lifetime = 10
)

// Node is the name of a node that must exist.
func Node(i int) string { return fmt.Sprintf("node-%d", i) }

// Driver writes to one cluster.
type Driver struct {
	client kubernetes.Interface
	seed   uint64

	batches, writes, doubts atomic.Int64

	mu      sync.Mutex
	objects []*check.Object
}

// New makes a driver. A seed fixes each writer's stories and their order.
func New(config *rest.Config, seed uint64) (*Driver, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf // The cheapest for the API server.
	client, err := kubernetes.NewForConfig(config)
	return &Driver{client: client, seed: seed}, err
}

// Writes counts the changes so far.
func (d *Driver) Writes() int { return int(d.writes.Load()) }

// Ledger may be called only while nothing is being written.
func (d *Driver) Ledger() check.Ledger {
	return check.Ledger{Objects: d.objects, Writes: d.Writes(), Doubts: int(d.doubts.Load())}
}

// Start writes a mix of stories at up to rate changes a second. The function
// that it returns finishes those that have begun, and stops.
func (d *Driver) Start(ctx context.Context, rate int) (finish func() error) {
	var stopping atomic.Bool
	done := make(chan error, 1)
	go func() {
		tick := time.NewTicker(time.Second / time.Duration(rate))
		defer tick.Stop()
		done <- d.each(ctx, func(ctx context.Context, a *author) error {
			var open []story
			for !stopping.Load() || len(open) > 0 {
				for !stopping.Load() && len(open) <= rate*lifetime/writers/stepsPerStory {
					open = append(open, a.any())
				}
				if !stopping.Load() {
					<-tick.C
				}
				i := a.rand.IntN(len(open))
				if err := open[i][0](ctx); err != nil {
					return err
				}
				if open[i] = open[i][1:]; len(open[i]) == 0 {
					open = slices.Delete(open, i, i+1)
				}
			}
			return nil
		})
	}()
	return sync.OnceValue(func() error {
		stopping.Store(true)
		return <-done
	})
}

// Populate adds n pods that keep running.
func (d *Driver) Populate(ctx context.Context, n int) error {
	return d.burst(ctx, n, func(a *author) story { return a.barePod(keepsRunning) })
}

// ShortLived creates, fails and deletes n pods, as fast as it can.
func (d *Driver) ShortLived(ctx context.Context, n int) error {
	return d.burst(ctx, n, func(a *author) story { return a.barePod(fails) })
}

func (d *Driver) burst(ctx context.Context, n int, next func(*author) story) error {
	var begun atomic.Int64
	return d.each(ctx, func(ctx context.Context, a *author) error {
		for begun.Add(1) <= int64(n) {
			for _, step := range next(a) {
				if err := step(ctx); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (d *Driver) each(ctx context.Context, work func(context.Context, *author) error) error {
	batch := uint64(d.batches.Add(1))
	group, ctx := errgroup.WithContext(ctx)
	for i := range uint64(writers) {
		a := &author{Driver: d, rand: rand.New(rand.NewPCG(d.seed, batch*writers+i)), prefix: fmt.Sprintf("b%dw%d", batch, i)}
		group.Go(func() error { return work(ctx, a) })
	}
	if err := group.Wait(); err != nil {
		return errors.Join(errors.New("the workload could not write"), err)
	}
	return nil
}

// enter adds an object to the ledger. From then on only its own story touches it.
func (d *Driver) enter(o *check.Object, kind, uid, name, task string) {
	o.Key, o.Name, o.Task = check.Key{Kind: kind, UID: uid}, name, task
	d.mu.Lock()
	defer d.mu.Unlock()
	d.objects = append(d.objects, o)
}

// owe notes the events that a write calls for.
func owe(o *check.Object, w check.Write, verbs ...string) {
	for _, verb := range verbs {
		o.Changes = append(o.Changes, check.Change{Verb: verb, Write: w})
	}
}
