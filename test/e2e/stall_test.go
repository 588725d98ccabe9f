package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestASilentTaskHasOneAlertUntilItPrintsOrFails(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	kubelet := &quietKubelet{}
	addNodeWithKubelet(t, cluster, kubelet)
	watcher := cluster.startWatcher(t, natsURL)
	start(t, "notifier", "--nats-url", natsURL)
	stream := subscribe(t, natsURL)

	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "2s"}}}`, events.StallAnnotation)
	namespaces := cluster.Client.CoreV1().Namespaces()
	must(namespaces.Patch(t.Context(), "ml", types.MergePatchType, patch, metav1.PatchOptions{}))(t)
	for _, name := range []string{"busy", "unreadable", "quiet"} {
		cluster.startPod(t, podOptions{name: name})
	}

	opened := stream.await(t, events.AlertOpened, "ml/quiet").Data
	if opened.Alert.Rule != "stalled" || opened.Alert.Severity != events.SeverityWarning || !opened.Cause.IsSilence() {
		t.Errorf("the alert is %+v, with the cause %+v", opened.Alert, opened.Cause)
	}
	awaitText(t, watcher.metrics, `taskwire_watcher_log_probes_total{cluster="default",result="failed"}`)

	// The next leader finds the same last line, which is no news.
	watcher.stopCleanly(t)
	cluster.startWatcher(t, natsURL)
	kubelet.awaitMoreReads(t, 3)
	if alerts := stream.find(events.AlertResolved, anySubject); len(alerts) > 0 {
		t.Fatalf("a failover resolved %+v", alerts[0].Data.Alert)
	}

	kubelet.step.Add(1)
	resolved := stream.await(t, events.AlertResolved, "ml/quiet").Data.Alert
	if resolved.Resolution != events.ResolutionRecovered {
		t.Errorf("the alert ended as %s", resolved.Resolution)
	}

	second := stream.awaitAtLeast(t, 2, events.AlertOpened, "ml/quiet")[1].Data.Alert
	cluster.EndPod(t, "ml", "quiet", "OOMKilled", 137)
	updated := stream.await(t, events.AlertUpdated, "ml/quiet").Data
	if updated.Alert.ID != second.ID || updated.Alert.Rule != "failed" || updated.Cause.Code != events.CauseOOMKilled {
		t.Errorf("after the failure the alert is %+v, with the cause %+v", updated.Alert, updated.Cause)
	}
	if alerts := stream.find(events.AlertOpened, anySubject); len(alerts) != 2 {
		t.Errorf("the alerts are:\n%s", stream.alertTitles())
	}
}

// quietKubelet stamps its lines with times that are long past. It answers according to the pod's name:
//   - "busy" has always just printed.
//   - "unreadable" gets an error.
//   - Any other prints only when the test raises step.
type quietKubelet struct {
	step       atomic.Int64
	quietReads atomic.Int64
}

func (k *quietKubelet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case strings.Contains(r.URL.Path, "/busy/"):
		fmt.Fprintln(w, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339Nano), "working")
	case strings.Contains(r.URL.Path, "/unreadable/"):
		http.Error(w, "the runtime is down", http.StatusInternalServerError)
	default:
		k.quietReads.Add(1)
		fmt.Fprintln(w, "2026-03-01T12:00:00Z step", k.step.Load())
	}
}

func (k *quietKubelet) awaitMoreReads(t *testing.T, count int64) {
	t.Helper()
	want := k.quietReads.Load() + count
	testenv.Eventually(t, "reads of the quiet pod's log", func() error {
		if got := k.quietReads.Load(); got < want {
			return fmt.Errorf("%d of %d", got, want)
		}
		return nil
	})
}
