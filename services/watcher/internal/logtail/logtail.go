// Package logtail fetches and scans the logs that the core asks for: those of containers that have failed, and of the
// peers that they point to.
//
// It works beside the watches and never holds them up. So it makes no promise: when there is too much to fetch, or a
// kubelet does not answer, some failures are published without their log.
//
// This file queues the requests and limits their rate. read.go fetches one log and checks that it is the right one.
// probe.go is apart from both: it reads the last lines of running containers, to find the tasks that hang.
package logtail

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/services/watcher/internal/kubeapi"
)

const (
	workers          = 8
	queueLength      = 256
	fetchesPerSecond = 10
	fetchBurst       = 20

	// maxFetchesPerTask bounds one task's fetches in a minute. When one rank of a large job dies, the others fail too,
	// and their logs all say the same. Urgent requests are fetched regardless: the core has its own
	// budget for those.
	maxFetchesPerTask = 8

	// No alert should wait for a log that is behind more than shortQueue others, or while fetches keep failing.
	shortQueue        = 3 * fetchesPerSecond
	maxFailuresInARow = 3
)

// Fetcher takes requests for logs without blocking, and fetches them in the background.
type Fetcher struct {
	client    *kubeapi.Client
	scanner   logscan.Scanner
	tailLines int
	log       zerolog.Logger
	results   *prometheus.CounterVec

	// Urgent requests have their own queue, which is served first.
	urgent chan normalize.LogRequest
	others chan normalize.LogRequest

	warnForbidden sync.Once

	mu          sync.Mutex
	minuteStart time.Time
	// queuedByTask counts the requests that have been queued since minuteStart, by task ID.
	queuedByTask map[string]int
	// failuresInARow counts the fetches that have failed since one last worked.
	failuresInARow int
}

// Handler receives the result of each request that was not skipped.
type Handler func(normalize.LogResult)

// New returns a fetcher that publishes tailLines lines of each log. It counts every request in results, whose one label
// is "fetched", "failed" or "skipped".
func New(
	client *kubeapi.Client,
	scanner logscan.Scanner,
	tailLines int,
	log zerolog.Logger,
	results *prometheus.CounterVec,
) *Fetcher {
	return &Fetcher{
		client:    client,
		scanner:   scanner,
		tailLines: tailLines,
		log:       log,
		results:   results,
		urgent:    make(chan normalize.LogRequest, queueLength),
		others:    make(chan normalize.LogRequest, queueLength),
	}
}

// Request queues a fetch. It skips it if the queue is full or the task has had its share for this minute.
func (f *Fetcher) Request(request normalize.LogRequest) normalize.LogOutlook {
	outlook := f.enqueue(request)
	if outlook == normalize.LogSkipped {
		f.results.WithLabelValues("skipped").Inc()
	}
	return outlook
}

func (f *Fetcher) enqueue(request normalize.LogRequest) normalize.LogOutlook {
	f.mu.Lock()
	defer f.mu.Unlock()

	if time.Since(f.minuteStart) > time.Minute {
		f.minuteStart = time.Now()
		f.queuedByTask = map[string]int{}
	}
	if !request.Urgent && f.queuedByTask[request.TaskID] >= maxFetchesPerTask {
		return normalize.LogSkipped
	}

	queue, ahead := f.others, len(f.urgent)+len(f.others)
	if request.Urgent {
		queue, ahead = f.urgent, len(f.urgent)
	}
	select {
	case queue <- request:
		f.queuedByTask[request.TaskID]++
	default:
		return normalize.LogSkipped
	}

	if ahead > shortQueue || f.failuresInARow >= maxFailuresInARow {
		return normalize.LogUnlikely
	}
	return normalize.LogExpected
}

// Run fetches the requested logs until ctx ends. It calls handle from several goroutines.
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
		request, ok := f.dequeue(ctx)
		if !ok {
			return
		}

		lines, err := f.fetch(ctx, request)
		f.recordResult(request, err)

		// A fetch that fails halfway still returns the lines that it read.
		if err != nil && len(lines) == 0 {
			handle(request.Failed(apierrors.IsForbidden(err)))
		} else {
			handle(request.Scan(f.scanner, lines, f.tailLines))
		}
	}
}

// dequeue waits for a request, and prefers urgent ones. It returns false if ctx has ended.
func (f *Fetcher) dequeue(ctx context.Context) (normalize.LogRequest, bool) {
	var request normalize.LogRequest
	select {
	case request = <-f.urgent:
		return request, true
	default:
	}

	select {
	case request = <-f.urgent:
	case request = <-f.others:
	case <-ctx.Done():
	}
	return request, ctx.Err() == nil
}

func (f *Fetcher) recordResult(request normalize.LogRequest, err error) {
	f.countFailure(err)
	if err == nil {
		f.results.WithLabelValues("fetched").Inc()
		return
	}

	f.results.WithLabelValues("failed").Inc()
	f.log.Debug().Err(err).Str("pod", request.Namespace+"/"+request.Pod).Msg("could not fetch a container's last lines")
	if apierrors.IsForbidden(err) {
		f.warnForbidden.Do(func() {
			f.log.Warn().Msg("missing permission: get pods/log; " +
				"going on without containers' last lines (--log-lines 0 stops asking)")
		})
	}
}

func (f *Fetcher) countFailure(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err == nil:
		f.failuresInARow = 0
	case apierrors.IsForbidden(err):
		f.failuresInARow = maxFailuresInARow
	default:
		f.failuresInARow++
	}
}
