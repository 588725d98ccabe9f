// Package logtail fetches the last lines of containers that have ended badly.
// It is off the main path and does its best: when there is too much to fetch,
// or a kubelet does not answer, some containers go without.
package logtail

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/taskwire/taskwire/internal/normalize"
)

const (
	workers      = 4
	queueLength  = 256
	fetchTimeout = 10 * time.Second
	perSecond    = 10
	// perTask bounds a task's fetches in a minute, but for its first failure:
	// the ranks that follow it all say the same.
	perTask = 8
	// maxRead and maxLine bound what is read of a log whose lines are huge.
	maxRead = 8 << 20
	maxLine = 16 << 10
)

// Fetcher takes requests without blocking.
type Fetcher struct {
	client  kubernetes.Interface
	lines   int
	log     zerolog.Logger
	results *prometheus.CounterVec

	roots, others chan normalize.FailedExit
	refused       sync.Once

	mu     sync.Mutex
	minute time.Time
	asked  map[string]int // by task, in this minute
}

// New returns a fetcher of so many lines. It counts its results by the label "result".
func New(client kubernetes.Interface, lines int, log zerolog.Logger, results *prometheus.CounterVec) *Fetcher {
	return &Fetcher{
		client: client, lines: lines, log: log, results: results,
		roots: make(chan normalize.FailedExit, queueLength), others: make(chan normalize.FailedExit, queueLength),
	}
}

// Request queues a fetch, if the bounds allow it.
func (f *Fetcher) Request(exit normalize.FailedExit) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.minute) > time.Minute {
		f.minute, f.asked = time.Now(), map[string]int{}
	}
	queue := f.roots
	if !exit.Root {
		if queue = f.others; f.asked[exit.TaskID] >= perTask {
			queue = nil
		}
	}
	select {
	case queue <- exit:
		f.asked[exit.TaskID]++
	default:
		f.results.WithLabelValues("skipped").Inc()
	}
}

// Run fetches until ctx ends, and passes on what it gets.
func (f *Fetcher) Run(ctx context.Context, captured func(of normalize.FailedExit, lines []string, truncated bool)) {
	limit := rate.NewLimiter(perSecond, 2*perSecond)
	var all sync.WaitGroup
	for range workers {
		all.Go(func() {
			for limit.Wait(ctx) == nil {
				exit, ok := f.next(ctx)
				if !ok {
					return
				}
				lines, err := f.fetch(ctx, exit)
				if f.count(exit, err); len(lines) > 0 {
					captured(exit, lines[max(len(lines)-f.lines, 0):], len(lines) > f.lines)
				}
			}
		})
	}
	all.Wait()
}

func (f *Fetcher) next(ctx context.Context) (exit normalize.FailedExit, ok bool) {
	select {
	case exit = <-f.roots:
		return exit, true
	default:
	}
	select {
	case exit = <-f.roots:
	case exit = <-f.others:
	case <-ctx.Done():
	}
	return exit, ctx.Err() == nil
}

func (f *Fetcher) count(exit normalize.FailedExit, err error) {
	if err == nil {
		f.results.WithLabelValues("fetched").Inc()
		return
	}
	f.results.WithLabelValues("failed").Inc()
	f.log.Debug().Err(err).Str("pod", exit.Namespace+"/"+exit.Pod).Msg("could not fetch a container's last lines")
	if apierrors.IsForbidden(err) {
		f.refused.Do(func() {
			f.log.Warn().Msg("missing permission: get pods/log; going on without containers' last lines (--log-lines 0 stops asking)")
		})
	}
}

// fetch tries the instance that the status suggests, and then the other: the
// kubelet may have started a new one since.
func (f *Fetcher) fetch(ctx context.Context, exit normalize.FailedExit) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	lines, err := f.fetchInstance(ctx, exit, exit.Restarted)
	if len(lines) > 0 || exit.Restarted || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return lines, err
	}
	lines, _ = f.fetchInstance(ctx, exit, true) // It fails if there is no earlier one.
	if len(lines) > 0 {
		err = nil
	}
	return lines, err
}

func (f *Fetcher) fetchInstance(ctx context.Context, exit normalize.FailedExit, previous bool) ([]string, error) {
	body, err := f.client.CoreV1().Pods(exit.Namespace).GetLogs(exit.Pod, &corev1.PodLogOptions{
		Container: exit.Container, Previous: previous, Timestamps: true, TailLines: new(int64(f.lines + 1)),
	}).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return readInstance(io.LimitReader(body, maxRead), exit, f.lines+1)
}

// readInstance returns the last lines without their timestamps, or none if
// those show that another instance, or another pod of the same name, wrote them.
func readInstance(log io.Reader, of normalize.FailedExit, keep int) ([]string, error) {
	var lines []string
	var last time.Time
	for in := bufio.NewReaderSize(log, maxLine); ; {
		line, err := readLine(in)
		stamp, rest, _ := strings.Cut(line, " ")
		if at, unstamped := time.Parse(time.RFC3339Nano, stamp); unstamped == nil {
			line, last = rest, at
		} else if strings.HasPrefix(line, "unable to retrieve container logs") { // The kubelet's, with status 200.
			return nil, errors.New(line)
		}
		if line != "" {
			lines = append(lines[max(len(lines)+1-keep, 0):], strings.TrimSuffix(line, "\n"))
		}
		if err == nil {
			continue
		}
		// An exit's times are cut to the second.
		another := !last.IsZero() && (last.Before(of.Exit.StartedAt) || !of.Exit.FinishedAt.IsZero() && last.After(of.Exit.FinishedAt.Add(2*time.Second)))
		if another {
			lines = nil
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return lines, err
	}
}

// readLine keeps the start and the end of a line that is too long.
func readLine(in *bufio.Reader) (string, error) {
	part, err := in.ReadSlice('\n')
	head, tail := string(part), ""
	for errors.Is(err, bufio.ErrBufferFull) {
		part, err = in.ReadSlice('\n')
		tail = tail[max(len(tail)-maxLine, 0):] + string(part)
	}
	return head + tail, err
}
