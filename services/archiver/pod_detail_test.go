package archiver_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestAPodHasItsLatestLines(t *testing.T) {
	h := newHarness(t)
	crashing := podEvent("train", "crashing", events.StateRunning)
	crashing.Data.Cause = &events.Cause{Code: events.CauseExitCode, Container: "main"}
	h.publish(crashing, podEvent("train", "quiet", events.StateRunning))
	for run := range 250 {
		h.publish(exitLogEvent("crashing", "main", second(run), fmt.Sprint("run ", run)))
	}
	h.publish(exitLogEvent("crashing", "sidecar", second(300), "from the sidecar"))
	r := h.start()
	h.awaitArchived()

	wantLatestLine := func(want string) {
		t.Helper()
		var pod api.PodDetail
		r.get(api.PodsPath+"/crashing", &pod)
		if pod.TaskID != "train" || pod.Log == nil || pod.Log.Data.Log.Lines[0] != want {
			t.Errorf("the pod is %+v with the log %+v, want the line %q", pod.Pod, pod.Log, want)
		}
	}
	wantLatestLine("run 249")

	// The lines outlive the stream that brought them, and a new stream's are later though their sequences are lower.
	h.recreateStream()
	h.publish(heartbeatEvent())
	h.awaitArchived()
	wantLatestLine("run 249")
	h.publish(exitLogEvent("crashing", "main", second(400), "on the new stream"))
	h.awaitArchived()
	wantLatestLine("on the new stream")

	var quiet api.PodDetail
	if status := r.get(api.PodsPath+"/quiet", &quiet); status != http.StatusOK || quiet.Log != nil {
		t.Errorf("a pod with no log gave %d %+v", status, quiet)
	}
	if status := r.get(api.PodsPath+"/absent", new(api.Error)); status != http.StatusNotFound {
		t.Errorf("a pod that is not on record gave %d", status)
	}
	outsider := newDirectAPI(t, h.databaseURL).withScope([]string{"web"})
	if status, body := outsider.get(api.PodsPath + "/crashing"); status != http.StatusNotFound {
		t.Errorf("a pod outside the scope gave %d %s", status, body)
	}
}
