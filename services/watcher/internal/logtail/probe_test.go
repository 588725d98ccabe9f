package logtail

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/stall"
	"github.com/taskwire/taskwire/services/watcher/internal/kubeapi"
)

// probeRig is a Prober's transport, and its source of checks. It needs synctest's fake clock.
type probeRig struct {
	// rig gives it a counter and a log.
	*rig
	answerByPod map[string]answer

	checksMu sync.Mutex
	due      []normalize.StallCheck
	// linesByPod holds the outcomes of the checks that have finished.
	linesByPod map[string]stall.LastLine
}

func newProbeRig(t *testing.T, answerByPod map[string]answer) *probeRig {
	return &probeRig{rig: newRig(t), answerByPod: answerByPod, linesByPod: map[string]stall.LastLine{}}
}

func (r *probeRig) addCheck(pods ...string) {
	check := normalize.StallCheck{Namespace: "ml"}
	for _, pod := range pods {
		check.Logs = append(check.Logs, stall.Log{Pod: pod, Container: "main"})
	}
	r.due = append(r.due, check)
}

func (r *probeRig) NextStallCheck() (normalize.StallCheck, bool) {
	if len(r.due) == 0 {
		return normalize.StallCheck{}, false
	}
	check := r.due[0]
	r.due = r.due[1:]
	return check, true
}

func (r *probeRig) FinishStallCheck(_ context.Context, check normalize.StallCheck, lines []stall.LastLine) {
	r.checksMu.Lock()
	defer r.checksMu.Unlock()
	for i, log := range check.Logs {
		r.linesByPod[log.Pod] = lines[i]
	}
}

func (r *probeRig) RoundTrip(request *http.Request) (*http.Response, error) {
	if query := request.URL.RawQuery; query != "container=main&limitBytes=1024&tailLines=1&timestamps=true" {
		r.t.Errorf("the query is %q", query)
	}
	reply := r.answerByPod[path.Base(path.Dir(request.URL.Path))]
	if reply.hangs {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	body := io.NopCloser(strings.NewReader(reply.body))
	return &http.Response{StatusCode: max(reply.status, http.StatusOK), Body: body}, nil
}

// probeFor runs a prober for a length of fake time.
func (r *probeRig) probeFor(d time.Duration) {
	config := &rest.Config{Host: "http://cluster.invalid", QPS: -1, Transport: r}
	client, err := kubeapi.NewClient(config)
	if err != nil {
		r.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(d, cancel)
	NewProber(client, zerolog.New(&r.warnings).Level(zerolog.WarnLevel), r.fetcher.results).Run(ctx, r)
}

func TestAProbeTellsAnEmptyLogFromAnUnreadableOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newProbeRig(t, map[string]answer{
			"prints":    {body: "2026-03-01T12:00:00Z step 10\n"},
			"cut":       {body: "2026-03-01T12:00:00Z a long li"},
			"unlimited": {body: "2026-03-01T11:00:00Z step 9\n2026-03-01T12:00:00Z step 10\n"},
			"forbidden": {status: http.StatusForbidden},
			"broken":    {status: http.StatusInternalServerError},
			"lost":      {body: "unable to retrieve container logs for containerd://1"},
			"no-file":   {body: "failed to try resolving symlinks in path"},
			"hangs":     {hangs: true},
		})
		r.addCheck("hangs", "prints", "cut", "unlimited", "empty", "forbidden", "broken", "lost", "no-file")
		r.probeFor(time.Minute)

		noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
		want := map[string]stall.LastLine{
			"prints":    {Readable: true, At: noon, Text: "step 10"},
			"cut":       {Readable: true, At: noon, Text: "a long li"},
			"unlimited": {Readable: true, At: noon, Text: "step 10"},
			"empty":     {Readable: true},
			"forbidden": {}, "broken": {}, "lost": {}, "no-file": {}, "hangs": {},
		}
		if diff := cmp.Diff(want, r.linesByPod); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		r.wantResults(map[string]int{"fetched": 4, "failed": 5})
		if !strings.Contains(r.warnings.String(), "get pods/log") {
			t.Errorf("the warnings are %q", r.warnings.String())
		}
	})
}

func TestAKubeletThatHangsHoldsUpOnlyItsOwnTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newProbeRig(t, map[string]answer{"hangs": {hangs: true}})
		r.addCheck("hangs")
		r.addCheck("other")
		r.probeFor(time.Second)

		if diff := cmp.Diff(map[string]stall.LastLine{"other": {Readable: true}}, r.linesByPod); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestProbesKeepToTheirRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newProbeRig(t, nil)
		for i := range 1000 {
			r.addCheck(fmt.Sprint("pod-", i))
		}
		r.probeFor(5*time.Second + time.Millisecond)
		r.wantResults(map[string]int{"fetched": probeBurst + 5*probesPerSecond})
	})
}
