package logtail

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/stall"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/kubeapi"
)

const (
	// maxChecks bounds the tasks whose logs are being read at once.
	maxChecks = 32
	// checkPollInterval is how often the prober looks whether a check is due.
	checkPollInterval = 100 * time.Millisecond

	probesPerSecond = 20
	probeBurst      = 40
	// probeBytes is how much of a line is asked for. Its timestamp and its start tell it from the next.
	probeBytes = 1024
)

// errNoTimestamp marks the text that a kubelet sends, with status 200, when it cannot open a log.
var errNoTimestamp = errors.New("the answer has no timestamp, so it is no line of the log")

// Prober reads the last lines of running containers, for the tasks that have the annotation taskwire.io/stall-after.
// Its rate limit is its own, so it never delays the log of a failure.
type Prober struct {
	client  *kubeapi.Client
	log     zerolog.Logger
	results *prometheus.CounterVec
	limiter *rate.Limiter

	warnForbidden sync.Once
}

// StallChecks is where a [Prober] gets its work, and leaves the outcomes.
type StallChecks interface {
	// NextStallCheck returns a check that is due, if there is one. It must not wait for one.
	NextStallCheck() (normalize.StallCheck, bool)
	// FinishStallCheck takes the last line of each of a check's logs. Several goroutines call it.
	FinishStallCheck(context.Context, normalize.StallCheck, []stall.LastLine)
}

// NewProber returns a prober that counts every read in results, whose one label is "fetched" or "failed".
func NewProber(client *kubeapi.Client, log zerolog.Logger, results *prometheus.CounterVec) *Prober {
	return &Prober{client: client, log: log, results: results, limiter: rate.NewLimiter(probesPerSecond, probeBurst)}
}

// Run makes the checks as they fall due, until ctx ends.
func (p *Prober) Run(ctx context.Context, checks StallChecks) {
	var running errgroup.Group
	running.SetLimit(maxChecks)

	for ctx.Err() == nil {
		check, isDue := checks.NextStallCheck()
		if !isDue {
			_ = retry.Sleep(ctx, checkPollInterval) // It fails only when ctx ends, and so does the loop.
			continue
		}
		running.Go(func() error {
			lines := p.readAll(ctx, check)
			if ctx.Err() == nil {
				checks.FinishStallCheck(ctx, check, lines)
			}
			return nil
		})
	}
	_ = running.Wait() // No check returns an error.
}

// readAll reads a check's logs side by side, so that kubelets that hang cost one timeout in all.
func (p *Prober) readAll(ctx context.Context, check normalize.StallCheck) []stall.LastLine {
	lines := make([]stall.LastLine, len(check.Logs))
	var reads sync.WaitGroup
	for i, log := range check.Logs {
		if p.limiter.Wait(ctx) != nil {
			break
		}
		reads.Go(func() {
			line, err := p.readLastLine(ctx, check.Namespace, log)
			p.recordResult(check.Namespace+"/"+log.Pod, err)
			lines[i] = line
		})
	}
	reads.Wait()
	return lines
}

func (p *Prober) readLastLine(ctx context.Context, namespace string, log stall.Log) (stall.LastLine, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()

	opts := &corev1.PodLogOptions{
		Container:  log.Container,
		Timestamps: true,
		TailLines:  new(int64(1)),
		LimitBytes: new(int64(probeBytes)),
	}
	body, err := p.client.OpenLog(ctx, namespace, log.Pod, opts)
	if err != nil {
		return stall.LastLine{}, err
	}
	defer body.Close()

	// A virtual kubelet may ignore the limits.
	lines, lastWrite, err := readTail(limitLog(body), 1)
	switch {
	case err != nil:
		return stall.LastLine{}, err
	case len(lines) > 0 && lastWrite.IsZero():
		return stall.LastLine{}, errNoTimestamp
	}

	line := stall.LastLine{Readable: true, At: lastWrite}
	if len(lines) > 0 {
		line.Text = lines[0].Text
	}
	return line, nil
}

func (p *Prober) recordResult(pod string, err error) {
	if err == nil {
		p.results.WithLabelValues("fetched").Inc()
		return
	}

	p.results.WithLabelValues("failed").Inc()
	p.log.Debug().Err(err).Str("pod", pod).Msg("could not read a running container's last line")
	if apierrors.IsForbidden(err) {
		p.warnForbidden.Do(func() {
			p.log.Warn().Msg("missing permission: get pods/log; tasks that hang are not found")
		})
	}
}
