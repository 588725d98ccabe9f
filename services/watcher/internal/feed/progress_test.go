package feed_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/monitor"
)

// startWatched starts a term under a watchdog, which fails the test if it logs a stall of any but the expected work.
func (r *rig) startWatched(expected string) {
	failOnOtherStall := zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if !strings.HasPrefix(message, expected+" is ") {
			r.t.Error(message)
		}
	})
	env := monitor.Env{Log: zerolog.New(io.Discard).Hook(failOnOtherStall)}
	gauge := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "stalled"}, []string{"work"})
	r.watchdog = monitor.NewWatchdog(env, gauge, func() error { return nil })
	go r.watchdog.Run(r.t.Context())
	r.start()
}

func TestQuietAndForbiddenWatchesAreNeverStalled(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.cluster.jobs.err = apierrors.NewForbidden(schema.GroupResource{Resource: "jobs"}, "", errors.New("no role"))
		r.startWatched("nothing")
		r.wait(10 * time.Minute)
	})
}

func TestAFirstListThatNeverWorksIsStalledButNotTheListsBehindIt(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		jobs := r.cluster.jobs
		jobs.err = errors.New("etcd is corrupt")
		r.startWatched("watch jobs.batch")
		r.wait(62 * time.Second)

		const want = "watch jobs.batch is stalled, with no progress for 1m0s: etcd is corrupt"
		if got := fmt.Sprint(r.watchdog.Ready()); got != want {
			t.Errorf("the readiness check gives %q, want %q", got, want)
		}

		r.cluster.update(func() { jobs.err = nil })
		r.wait(10 * time.Second)
		if err := r.watchdog.Ready(); err != nil {
			t.Error(err)
		}
	})
}
