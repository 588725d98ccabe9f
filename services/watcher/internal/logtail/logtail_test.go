package logtail

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/services/watcher/internal/kubeapi"
)

// answer is what the fake API server says to a request for a log. The zero value is an empty log.
type answer struct {
	status int // zero means 200
	body   string
	hangs  bool
	// shortBody, if set, is the answer to a request for only 50 lines.
	shortBody string
}

// capture is one call of the function that Run is given.
type capture struct {
	Pod       string
	Lines     []string
	Truncated bool
}

// rig is a Fetcher of two lines, whose client has the rig itself as its transport. It needs synctest's fake clock.
type rig struct {
	t        *testing.T
	fetcher  *Fetcher
	registry *prometheus.Registry
	warnings strings.Builder
	// current and previous are the logs of every container's last two instances.
	current, previous answer

	mu       sync.Mutex
	requests []string // such as "train-0 previous"
	captures []capture
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, registry: prometheus.NewRegistry()}
	config := &rest.Config{Host: "http://cluster.invalid", QPS: -1, Transport: r}
	client, err := kubeapi.NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	results := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "fetches"}, []string{"result"})
	r.registry.MustRegister(results)
	r.fetcher = New(client, logscan.Scanner{}, 2, zerolog.New(&r.warnings).Level(zerolog.WarnLevel), results)
	return r
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	query := request.URL.Query()
	isShort := query.Get("tailLines") == "50" && r.current.shortBody != ""
	if query.Get("tailLines") != "2000" && !isShort {
		r.t.Errorf("the query is %q", request.URL.RawQuery)
	}
	if query.Get("timestamps") != "true" || query.Get("container") != "main" {
		r.t.Errorf("the query is %q", request.URL.RawQuery)
	}
	reply, instance := r.current, "current"
	if query.Get("previous") == "true" {
		reply, instance = r.previous, "previous"
	}
	r.mu.Lock()
	r.requests = append(r.requests, path.Base(path.Dir(request.URL.Path))+" "+instance)
	r.mu.Unlock()

	if isShort {
		reply.body = reply.shortBody
	}
	if reply.hangs {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{
		StatusCode: max(reply.status, http.StatusOK),
		Body:       io.NopCloser(strings.NewReader(reply.body)),
	}, nil
}

// runFor runs the fetcher for a length of fake time.
func (r *rig) runFor(d time.Duration) {
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(d, cancel)
	r.fetcher.Run(ctx, func(result normalize.LogResult) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(result.Lines) > 0 {
			r.captures = append(r.captures, capture{Pod: result.Pod, Lines: result.Lines, Truncated: result.Truncated})
		}
	})
}

// wantResults checks the counter of fetches, by its label.
func (r *rig) wantResults(want map[string]int) {
	r.t.Helper()
	families, err := r.registry.Gather()
	if err != nil {
		r.t.Fatal(err)
	}
	got := map[string]int{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			got[metric.GetLabel()[0].GetValue()] = int(metric.GetCounter().GetValue())
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("results (-want +got):\n%s", diff)
	}
}

// failure returns the exit of one of a task's pods, which is named like "train-0".
func failure(task string, rank int) normalize.LogRequest {
	return normalize.LogRequest{
		Namespace: "ml",
		Pod:       fmt.Sprintf("%s-%d", task, rank),
		Container: "main",
		TaskID:    task,
		Exit:      sampleExit,
	}
}

func firstFailure(task string, rank int) normalize.LogRequest {
	exit := failure(task, rank)
	exit.Urgent = true
	return exit
}

func TestWhichInstancesAreTried(t *testing.T) {
	rightLog := answer{body: logAt(sampleExit.FinishedAt, "out of memory")}
	laterLog := answer{body: logAt(sampleExit.FinishedAt.Add(time.Minute), "starting")}
	captured := []capture{{Pod: "train-0", Lines: []string{"out of memory"}}}
	oversizedLog := logAt(sampleExit.FinishedAt, "an old error", strings.Repeat("x", maxLogBytes), "out of memory")
	tests := []struct {
		name              string
		restarted         bool
		current, previous answer
		wantRequests      []string
		wantCaptures      []capture
		wantResult        string
	}{
		{
			name:         "the container has not restarted",
			current:      rightLog,
			wantRequests: []string{"train-0 current"},
			wantCaptures: captured,
			wantResult:   "fetched",
		},
		{
			name:         "the status shows a restart",
			restarted:    true,
			current:      laterLog,
			previous:     rightLog,
			wantRequests: []string{"train-0 previous"},
			wantCaptures: captured,
			wantResult:   "fetched",
		},
		{
			name:         "it has restarted since the status was written",
			current:      laterLog,
			previous:     rightLog,
			wantRequests: []string{"train-0 current", "train-0 previous"},
			wantCaptures: captured,
			wantResult:   "fetched",
		},
		{
			name:         "it has restarted twice, so the log is gone",
			restarted:    true,
			previous:     laterLog,
			wantRequests: []string{"train-0 previous"},
			wantResult:   "fetched",
		},
		{
			name:         "the next instance is waiting to start",
			current:      answer{status: http.StatusBadRequest},
			previous:     rightLog,
			wantRequests: []string{"train-0 current", "train-0 previous"},
			wantCaptures: captured,
			wantResult:   "fetched",
		},
		{
			name:         "the only instance printed nothing",
			previous:     answer{status: http.StatusBadRequest},
			wantRequests: []string{"train-0 current", "train-0 previous"},
			wantResult:   "fetched",
		},
		{
			name:         "the log is too large, so fewer lines are asked for",
			current:      answer{body: oversizedLog, shortBody: rightLog.body},
			wantRequests: []string{"train-0 current", "train-0 current"},
			wantCaptures: captured,
			wantResult:   "fetched",
		},
		{
			name:         "even those are too large, and their start is not taken for the end",
			current:      answer{body: oversizedLog, shortBody: oversizedLog},
			wantRequests: []string{"train-0 current", "train-0 current", "train-0 previous"},
			wantResult:   "failed",
		},
		{
			name:         "the kubelet fails",
			current:      answer{status: http.StatusInternalServerError},
			previous:     answer{status: http.StatusInternalServerError},
			wantRequests: []string{"train-0 current", "train-0 previous"},
			wantResult:   "failed",
		},
		{
			name:         "the pod is gone",
			current:      answer{status: http.StatusNotFound},
			wantRequests: []string{"train-0 current"},
			wantResult:   "failed",
		},
		{
			name:         "logs are forbidden",
			current:      answer{status: http.StatusForbidden},
			wantRequests: []string{"train-0 current"},
			wantResult:   "failed",
		},
		{
			name:         "there are more lines than are wanted",
			current:      answer{body: logAt(sampleExit.FinishedAt, "one", "two", "three")},
			wantRequests: []string{"train-0 current"},
			wantCaptures: []capture{{Pod: "train-0", Lines: []string{"two", "three"}, Truncated: true}},
			wantResult:   "fetched",
		},
		{
			name:         "there are just as many lines as are wanted",
			current:      answer{body: logAt(sampleExit.FinishedAt, "one", "two")},
			wantRequests: []string{"train-0 current"},
			wantCaptures: []capture{{Pod: "train-0", Lines: []string{"one", "two"}}},
			wantResult:   "fetched",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t)
				r.current, r.previous = test.current, test.previous
				exit := failure("train", 0)
				exit.Restarted = test.restarted
				r.fetcher.Request(exit)
				r.runFor(time.Minute)

				if diff := cmp.Diff(test.wantRequests, r.requests); diff != "" {
					t.Errorf("requests (-want +got):\n%s", diff)
				}
				if diff := cmp.Diff(test.wantCaptures, r.captures); diff != "" {
					t.Errorf("captures (-want +got):\n%s", diff)
				}
				r.wantResults(map[string]int{test.wantResult: 1})
			})
		})
	}
}

func TestATaskGetsEightFetchesAMinuteAndAlwaysItsFirstFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for rank := range 20 {
			r.fetcher.Request(failure("train", rank))
		}
		r.fetcher.Request(firstFailure("train", 20))
		r.fetcher.Request(failure("tune", 0))
		r.runFor(61 * time.Second)
		r.wantResults(map[string]int{"fetched": 10, "skipped": 12})

		r.fetcher.Request(failure("train", 21))
		r.runFor(time.Second)
		r.wantResults(map[string]int{"fetched": 11, "skipped": 12})
	})
}

func TestAFullQueueSkipsRequestsButLeavesRoomForFirstFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for i := range 300 {
			r.fetcher.Request(failure(fmt.Sprint("task", i), 0))
		}
		r.fetcher.Request(firstFailure("train", 0))
		r.runFor(time.Minute)

		r.wantResults(map[string]int{"fetched": 257, "skipped": 44})
	})
}

func TestFetchesAreLimitedToTenASecondAfterABurstOfTwenty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for i := range 100 {
			r.fetcher.Request(failure(fmt.Sprint("task", i), 0))
		}
		r.runFor(3050 * time.Millisecond)

		r.wantResults(map[string]int{"fetched": 50})
	})
}

func TestEightFetchesRunAtOnceAndFirstFailuresGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.current = answer{hangs: true}
		for i := range 8 {
			r.fetcher.Request(failure("tune", i))
		}
		var want []string
		for i := range 8 {
			r.fetcher.Request(firstFailure("train", i))
			want = append(want, fmt.Sprintf("train-%d current", i))
		}
		var inFlight []string
		time.AfterFunc(9*time.Second, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			inFlight = slices.Sorted(slices.Values(r.requests))
		})
		r.runFor(31 * time.Second)

		if diff := cmp.Diff(want, inFlight); diff != "" {
			t.Errorf("the first requests (-want +got):\n%s", diff)
		}
		// Each fetch is given up after ten seconds, so both rounds fit.
		r.wantResults(map[string]int{"failed": 16})
	})
}

func TestAMissingPermissionIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.current = answer{status: http.StatusForbidden}
		for rank := range 3 {
			r.fetcher.Request(failure("train", rank))
		}
		r.runFor(time.Second)

		if warnings := r.warnings.String(); strings.Count(warnings, "missing permission: get pods/log") != 1 {
			t.Errorf("the warnings are %q", warnings)
		}
	})
}

func TestNoAlertWaitsForALogThatIsUnlikelyToCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		wantOutlook := func(when string, want normalize.LogOutlook) {
			t.Helper()
			if got := r.fetcher.Request(firstFailure("train", 0)); got != want {
				t.Errorf("%s the outlook is %d, want %d", when, got, want)
			}
			r.runFor(time.Minute)
		}

		r.current = answer{status: http.StatusForbidden}
		wantOutlook("at first", normalize.LogExpected)
		r.current = answer{body: logAt(sampleExit.FinishedAt, "a")}
		wantOutlook("after a refusal", normalize.LogUnlikely)
		wantOutlook("after a fetch has worked", normalize.LogExpected)

		for i := range 2 * shortQueue {
			r.fetcher.Request(firstFailure(fmt.Sprint("task", i), 0))
		}
		wantOutlook("behind a long queue", normalize.LogUnlikely)
	})
}
