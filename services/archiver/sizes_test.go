package archiver_test

// This file tests the limits in bytes on events and on answers.

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const mebibyte = 1 << 20

// wordyPods is the number of pods of publishWordyTask. Each has about 60 KB.
const wordyPods = 150

// publishWordyTask publishes the failed task "train". Its oldest pod failed first, and each pod has a long cause.
func (h *harness) publishWordyTask() {
	cause := &events.Cause{
		Code:    events.CauseExitCode,
		Summary: strings.Repeat("s", 30_000),
		Message: strings.Repeat("m", 30_000),
	}
	for i := range wordyPods {
		failed := gpuPod{task: "train", uid: fmt.Sprint("p", i), node: "n", from: second(i), until: hour(1)}.failed()
		failed.Data.Cause = cause
		h.publish(failed)
	}
	task := failedTaskEvent("train", hour(0), hour(1), &events.Cause{Code: events.CauseExitCode, Pod: "p0"})
	task.Data.Task.FirstFailure = &events.Failure{UID: "p0", Pod: "p0", At: hour(1)}
	h.publish(task)
}

// getWithin is [replica.get] for an answer that must succeed, and have no more than maxBytes.
func (r *replica) getWithin(maxBytes int, target string, body any) {
	r.t.Helper()
	var raw json.RawMessage
	if status := r.get(target, &raw); status != http.StatusOK || len(raw) > maxBytes {
		r.t.Errorf("%s gave %d with %d bytes, want at most %d", target, status, len(raw), maxBytes)
	}
	must(r.t, json.Unmarshal(raw, body))
}

// getHeadersOnly starts a request, and never reads the body of its answer.
func (r *replica) getHeadersOnly(target string) *http.Response {
	r.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", target)
	must(r.t, err)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(r.t, err)
	return answer
}

func TestAnswersAreBoundedInBytes(t *testing.T) {
	h := newHarness(t)
	h.publishWordyTask()
	r := h.start()
	h.awaitArchived()

	for list, wantItems := range map[string]int{api.PodsPath: wordyPods, api.EventsPath: wordyPods + 1} {
		seen := map[string]bool{}
		var page api.List[struct{ ID, UID string }]
		for isFirst := true; isFirst || page.Next != ""; isFirst = false {
			r.getWithin(4*mebibyte+2048, list+"?limit=1000&cursor="+page.Next, &page)
			for _, item := range page.Items {
				if seen[item.ID+item.UID] {
					t.Fatalf("%s gave %v twice", list, item)
				}
				seen[item.ID+item.UID] = true
			}
		}
		if len(seen) != wantItems {
			t.Errorf("the pages of %s have %d items, want %d", list, len(seen), wantItems)
		}
	}

	for _, view := range []string{"full", "brief"} {
		var task api.TaskDetail
		r.getWithin(6*mebibyte+mebibyte/4, api.TasksPath+"/train?view="+view, &task)
		if task.Pods[0].UID != "p0" || len(task.Pods)+task.PodsOmitted != wordyPods {
			t.Errorf("the %s view has %d pods from %s on, and omits %d",
				view, len(task.Pods), task.Pods[0].UID, task.PodsOmitted)
		}
		if got := task.More["pods"]; got != api.PodsPath+"?task=train" {
			t.Errorf("the %s view says that the other pods are at %q", view, got)
		}
		if view == "brief" && !strings.Contains(string(task.Story), "149 other pods failed") {
			t.Errorf("the story does not count every pod: %.300s", task.Story)
		}
		if view == "full" {
			last := task.Timeline[len(task.Timeline)-1]
			if last.Type != events.TaskFailed || !task.TimelineTruncated || task.More["timeline"] == "" {
				t.Errorf("the timeline ends with %s, and the rest is at %q", last.Type, task.More["timeline"])
			}
		}
	}
}

func TestAnExplanationHasEveryPodThatTheBriefViewHasRoomFor(t *testing.T) {
	h := newHarness(t)
	for i := range wordyPods {
		failed := gpuPod{task: "train", uid: fmt.Sprint("p", i), node: "n", until: hour(1)}.failed()
		failed.Data.Cause = &events.Cause{Code: events.CauseExitCode, Message: strings.Repeat("m", 30_000)}
		h.publish(failed)
	}
	r := h.start()
	h.awaitArchived()

	task, err := r.client.TaskToExplain(t.Context(), "train")
	must(t, err)
	if omitted := r.task("train").PodsOmitted; omitted == 0 || len(task.Pods) != wordyPods {
		t.Errorf("the full view omits %d pods, and %d are there to explain", omitted, len(task.Pods))
	}
}

func TestReadersThatDoNotReadHoldOnlySoMuch(t *testing.T) {
	h := newHarness(t)
	h.publishWordyTask()
	r := h.start()
	h.awaitArchived()

	// Each of these answers has 6 MiB, which is more than a socket's buffers take.
	const maxHeldBytes = 64 * mebibyte
	for held := int64(0); ; {
		answer := r.getHeadersOnly(api.TasksPath + "/train") //nolint:bodyclose // Leaving it open is the point.
		if answer.StatusCode == http.StatusTooManyRequests && answer.Header.Get("Retry-After") != "" {
			break
		}
		// A slow machine may cut the first readers off before the last have come.
		held += answer.ContentLength
		if held > maxHeldBytes+r.cutOffBytes(answer.ContentLength) {
			t.Fatalf("answers of %d bytes in all are waiting to be read", held)
		}
		if held > 3*maxHeldBytes {
			break
		}
	}
	r.getWithin(2048, api.TasksPath, new(any))
}

// cutOffBytes returns the size of the answers whose readers have been cut off, given the size of each.
func (r *replica) cutOffBytes(each int64) int64 {
	return each * int64(r.log.count("dropped a client that reads too slowly"))
}

func TestAnOversizedEventIsSetAside(t *testing.T) {
	h := newHarness(t)
	// Each "<" takes six bytes once the archiver has encoded the event again.
	growing := logEvent("train", "growing")
	for range 20 {
		growing.Data.Log.Lines = append(growing.Data.Log.Lines, "LINE")
	}
	h.publishEdited(growing, "LINE", strings.Repeat("<", 30_000))
	h.publish(podEvent("train", "p", events.StateRunning))
	h.start()
	h.awaitArchived()

	h.wantRows(`SELECT type FROM taskwire.events`, "taskwire.pod.running")
	h.wantRows(`SELECT reason LIKE '%limit is 2 MiB%' FROM taskwire.set_aside`, "t")
}

// Postgres stores a number like 1e100000 in a few bytes, and prints all of its digits.
func TestARecordThatPrintsTooLongIsRefused(t *testing.T) {
	h := newHarness(t)
	numbers := strings.Repeat("1e100000,", 200) + "0"
	h.publishEdited(taskEvent("train", events.StateRunning), `"state"`, `"numbers":[`+numbers+`],"state"`)
	r := h.start()
	h.awaitArchived()

	answer := r.getHeadersOnly(api.TasksPath) //nolint:bodyclose // The connection is closed when the test ends.
	if answer.StatusCode != http.StatusUnprocessableEntity {
		t.Errorf("got %s with %d bytes", answer.Status, answer.ContentLength)
	}
}

func TestAFileOfTooManyTasksIsRefused(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	r.awaitReady()
	h.sql(`
		INSERT INTO taskwire.task_usage (
			task_id, namespace, model, has_several_owners, created_at, live_pods, gpu, cpu, gpu_time, cpu_time
		)
		SELECT n, 'ml', '', false, 0, 1, 0, 0, 0, 0 FROM generate_series(1, 100001) n`)

	var refusal api.Error
	if status := r.get(api.UsagePath+"?by=task&format=csv", &refusal); status != http.StatusUnprocessableEntity {
		t.Errorf("got %d %v", status, refusal)
	}
}
