// Package logtail fetches the last log lines of containers that have failed.
//
// It works beside the watches and never holds them up. So it makes no promise: when there is too much to fetch, or a
// kubelet does not answer, some failures are published without their log.
//
// This file queues the requests and limits their rate. read.go fetches one log and checks that it is the right one.
package logtail

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/taskwire/taskwire/internal/normalize"
)

const (
	workers          = 4
	queueLength      = 256
	fetchesPerSecond = 10
	fetchBurst       = 20

	// maxFetchesPerTask bounds one task's fetches in a minute. When one rank of a large job dies, the others fail too,
	// and their logs all say the same. The task's first failure is fetched regardless.
	maxFetchesPerTask = 8
)

// Fetcher takes requests for logs without blocking, and fetches them in the background.
type Fetcher struct {
	client    kubernetes.Interface
	tailLines int
	log       zerolog.Logger
	results   *prometheus.CounterVec

	// The first failure of a task usually explains the rest, so those have their own queue, which is served first.
	firstFailures chan normalize.FailedExit
	laterFailures chan normalize.FailedExit

	warnForbidden sync.Once

	mu          sync.Mutex
	minuteStart time.Time
	// queuedByTask counts the requests that have been queued since minuteStart, by task ID.
	queuedByTask map[string]int
}

// Handler receives the last lines of a container. If the log had earlier lines, truncated is set.
type Handler func(exit normalize.FailedExit, lines []string, truncated bool)

// New returns a fetcher of the last tailLines lines of each log. It counts every request in results, whose one label
// is "fetched", "failed" or "skipped".
func New(client kubernetes.Interface, tailLines int, log zerolog.Logger, results *prometheus.CounterVec) *Fetcher {
	return &Fetcher{
		client:        client,
		tailLines:     tailLines,
		log:           log,
		results:       results,
		firstFailures: make(chan normalize.FailedExit, queueLength),
		laterFailures: make(chan normalize.FailedExit, queueLength),
	}
}

// Request queues a fetch. It skips it if the queue is full or the task has had its share for this minute.
func (f *Fetcher) Request(exit normalize.FailedExit) {
	if !f.enqueue(exit) {
		f.results.WithLabelValues("skipped").Inc()
	}
}

func (f *Fetcher) enqueue(exit normalize.FailedExit) bool {
	f.mu.Lock()
	defer f.mu.Unlock()

	if time.Since(f.minuteStart) > time.Minute {
		f.minuteStart = time.Now()
		f.queuedByTask = map[string]int{}
	}
	if !exit.Root && f.queuedByTask[exit.TaskID] >= maxFetchesPerTask {
		return false
	}

	queue := f.laterFailures
	if exit.Root {
		queue = f.firstFailures
	}
	select {
	case queue <- exit:
		f.queuedByTask[exit.TaskID]++
		return true
	default:
		return false
	}
}

// Run fetches the requested logs until ctx ends. It calls handle, from several goroutines, for each that is not empty.
func (f *Fetcher) Run(ctx context.Context, handle Handler) {
	limiter := rate.NewLimiter(fetchesPerSecond, fetchBurst)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { f.work(ctx, limiter, handle) })
	}
	running.Wait()
}

func (f *Fetcher) work(ctx context.Context, limiter *rate.Limiter, handle Handler) {
	for limiter.Wait(ctx) == nil {
		exit, ok := f.dequeue(ctx)
		if !ok {
			return
		}

		// A fetch that fails halfway still returns the lines that it read.
		lines, err := f.fetch(ctx, exit)
		f.recordResult(exit, err)
		if len(lines) > 0 {
			truncated := len(lines) > f.tailLines
			handle(exit, lastLines(lines, f.tailLines), truncated)
		}
	}
}

// dequeue waits for a request, and prefers first failures. It returns false if ctx has ended.
func (f *Fetcher) dequeue(ctx context.Context) (normalize.FailedExit, bool) {
	var exit normalize.FailedExit
	select {
	case exit = <-f.firstFailures:
		return exit, true
	default:
	}

	select {
	case exit = <-f.firstFailures:
	case exit = <-f.laterFailures:
	case <-ctx.Done():
	}
	return exit, ctx.Err() == nil
}

func (f *Fetcher) recordResult(exit normalize.FailedExit, err error) {
	if err == nil {
		f.results.WithLabelValues("fetched").Inc()
		return
	}

	f.results.WithLabelValues("failed").Inc()
	f.log.Debug().Err(err).Str("pod", exit.Namespace+"/"+exit.Pod).Msg("could not fetch a container's last lines")
	if apierrors.IsForbidden(err) {
		f.warnForbidden.Do(func() {
			f.log.Warn().Msg("missing permission: get pods/log; " +
				"going on without containers' last lines (--log-lines 0 stops asking)")
		})
	}
}
