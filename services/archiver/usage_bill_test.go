package archiver_test

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// billedPod is a pod with a model and a team. Its times are hours since the start of January 2020, which has 744.
type billedPod struct {
	task, team, model        string
	gpus, cpus               float64
	created, scheduled, ends int
}

// event says that the pod has ended. The team is a label of its task.
func (p billedPod) event(uid string, state events.State) events.Event {
	e := podEventOnNode(p.task, uid, "node", state)
	e.Data.Task.Labels = map[string]string{"team": p.team}
	pod := e.Data.Pod
	pod.Requests = podRequests(p.gpus, p.cpus)
	pod.Accelerators = []events.PodAccelerator{{Resource: gpuResource, Devices: p.gpus, Model: p.model}}
	pod.CreatedAt, pod.ScheduledAt, pod.FinishedAt = hour(p.created), hour(p.scheduled), hour(p.ends)
	pod.DeletedAt = pod.FinishedAt
	return e
}

func billedNode(name, model string, gpus int, createdAt time.Time) events.Event {
	e := nodeEvent(name, createdAt, nil)
	e.Data.Node.CreatedAt = createdAt
	e.Data.Node.Allocatable = map[string]float64{"cpu": 10}
	e.Data.Node.Accelerators = []events.Accelerator{
		{Resource: gpuResource, Count: gpus, Devices: float64(gpus), Model: model},
	}
	return e
}

// januaryEvents has these pods. A queue held "train" from hour 9, and its first run is lost to an interruption.
//
//	task   team    model  GPUs  CPUs  runs     hours in January  GPU-hours  CPU-hours  its task waited
//	early  vision  H100      8    10  -4-6                    6         48         60  in December
//	train  vision  H100      8    10  10-14                   4         32         40  1 hour
//	train  vision  H100      8    10  15-20                   5         40         50
//	eval   vision  A100      2     4  100-110                10         20         40  2 hours
//	late   speech  A100      4     4  740-750                 4         16         16  not at all
//	tiny   speech  L4        1     2  200-210                10         10         20  10 hours
func januaryEvents() []events.Event {
	// The fields are: task, team, model, GPUs, CPUs, created, scheduled, ends.
	early := billedPod{"early", "vision", "H100", 8, 10, -4, -4, 6}
	firstRun := billedPod{"train", "vision", "H100", 8, 10, 10, 10, 14}
	secondRun := billedPod{"train", "vision", "H100", 8, 10, 15, 15, 20}
	eval := billedPod{"eval", "vision", "A100", 2, 4, 98, 100, 110}
	late := billedPod{"late", "speech", "A100", 4, 4, 740, 740, 750}
	tiny := billedPod{"tiny", "speech", "L4", 1, 2, 190, 200, 210}.event("tiny-0", events.StateSucceeded)
	tiny.Data.Namespace = "audio"
	tiny.Data.Pod.Labels, tiny.Data.Task.Labels = tiny.Data.Task.Labels, nil // A pod's own label counts too.

	queued := taskEvent("train", events.StateSuspended)
	queued.Data.Task.CreatedAt = hour(9)
	preemption := interruptionBy(1, "train-0", events.CausePreempted, hour(14))
	preemption.ResumedAt = hour(15)
	interrupted := interruptionEvent(events.TaskInterrupted, preemption)
	interrupted.Data.Task.CreatedAt = hour(9)

	idleNode := billedNode("idle", "B200", 2, hour(700))
	idleNode.Data.Node.DeletedAt = hour(710)
	return []events.Event{
		billedNode("big", "H100", 8, hour(-100)),
		billedNode("big", "H100", 7, hour(-100)), // A device that is lost is still capacity.
		idleNode,
		early.event("early-0", events.StateSucceeded),
		queued,
		firstRun.event("train-0", events.StateFailed),
		interrupted,
		secondRun.event("train-1", events.StateSucceeded),
		eval.event("eval-0", events.StateSucceeded),
		late.event("late-0", events.StateSucceeded),
		tiny,
	}
}

const januaryPrices = "currency: USD\ngpuHour: {H100: 5, A100: 2}\ncpuHour: 0.1\n"

func january(by string) api.UsageQuery {
	return api.UsageQuery{By: by, Since: "2020-01-01", Until: "2020-02-01"}
}

// startWithPrices starts an archiver with a prices file, and returns the file's path too.
func (h *harness) startWithPrices(content string) (*replica, string) {
	path := filepath.Join(h.t.TempDir(), "prices.yaml")
	must(h.t, os.WriteFile(path, []byte(content), 0o600))
	return h.startWith(archiver.Config{DatabaseURL: h.databaseURL, PricesFile: path}), path
}

// wantFigures checks a report's rows and then its total, as describe writes each.
func (r *replica) wantFigures(query api.UsageQuery, describe func(api.Hours) string, want ...string) {
	r.t.Helper()
	report := r.usage(query)
	var got []string
	for _, row := range report.Items {
		got = append(got, strings.TrimSpace(groupOf(row)+" "+describe(row.Hours)))
	}
	got = append(got, "total "+describe(report.Total))
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		r.t.Errorf("%+v gave\n%s\nwant\n%s", query, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// figure writes a figure that may be left out.
func figure(value *float64) string {
	if value == nil {
		return "none"
	}
	return fmt.Sprint(*value)
}

func describeCosts(h api.Hours) string {
	if h.UnpricedGPUHours > 0 {
		return fmt.Sprintf("%s, lost %s: %v hours unpriced, the rest %v",
			figure(h.Cost), figure(h.LostCost), h.UnpricedGPUHours, h.PartialCost)
	}
	return figure(h.Cost) + ", lost " + figure(h.LostCost)
}

func TestAMonthsBillEqualsOneWorkedOutByHand(t *testing.T) {
	inOneBatchAndInMany(t, januaryEvents(), func(h *harness) {
		r, _ := h.startWithPrices(januaryPrices)
		r.wantJanuarysBill()
		r.wantJanuarysOtherFigures()

		// Retention keeps a record whose latest event was stored recently, so make those events look old.
		h.sql(`UPDATE taskwire.pod_records SET stamp = 0; UPDATE taskwire.node_records SET stamp = 0`)
		h.prune(store.Cutoffs{Events: hour(-240), Pods: hour(800), Tasks: hour(-240)})
		h.wantRows(`SELECT (SELECT count(*) FROM taskwire.pods), count(*) FROM taskwire.usage_seconds`, "0|0")
		r.wantJanuarysBill()
		r.wantJanuarysOtherFigures()

		h.publish(januaryEvents()...)
		h.awaitArchived()
		r.wantJanuarysBill()
		r.wantJanuarysOtherFigures()
	})
}

func (r *replica) wantJanuarysBill() {
	r.t.Helper()
	r.wantFigures(january("label:team,model"), describeCosts,
		// (48 + 32 + 40) * 5 + (60 + 40 + 50) * 0.1, of which 32 * 5 + 40 * 0.1 is lost
		"H100 vision 615, lost 164",
		// 20 * 2 + 40 * 0.1
		"A100 vision 44, lost 0",
		// 16 * 2 + 16 * 0.1
		"A100 speech 33.6, lost 0",
		// 20 * 0.1
		"L4 speech none, lost none: 10 hours unpriced, the rest 2",
		// 615 + 44 + 33.6 + 2
		"total none, lost none: 10 hours unpriced, the rest 694.6",
	)
	r.wantFigures(january("label:team"), describeCosts,
		"vision 659, lost 164",
		"speech none, lost none: 10 hours unpriced, the rest 35.6",
		"total none, lost none: 10 hours unpriced, the rest 694.6",
	)
	r.wantFigures(january("task"), describeCosts,
		"ml train 369, lost 164", // 72 * 5 + 90 * 0.1
		"ml early 246, lost 0",   // 48 * 5 + 60 * 0.1
		"ml eval 44, lost 0",
		"ml late 33.6, lost 0",
		"audio tiny none, lost none: 10 hours unpriced, the rest 2",
		"total none, lost none: 10 hours unpriced, the rest 694.6",
	)
	r.wantFigures(api.UsageQuery{By: "month", Namespace: "ml", Since: "2019-12-01", Until: "2020-03-01"}, describeCosts,
		"2020-01 692.6, lost 164",
		"2019-12 164, lost 0",  // The first 4 hours of "early": 32 * 5 + 40 * 0.1
		"2020-02 50.4, lost 0", // The last 6 hours of "late": 24 * 2 + 24 * 0.1
		"total 907, lost 164",
	)
}

func (r *replica) wantJanuarysOtherFigures() {
	r.t.Helper()
	goodput := func(h api.Hours) string {
		return fmt.Sprintf("%s %d %s", figure(h.Goodput), h.Interruptions, figure(h.MeanHoursBetweenInterruptions))
	}
	// The goodputs are 1 - 32 / 120, 1 - 32 / 166 and 1 - 32 / 72. "train" ran for 10 hours.
	r.wantFigures(january("label:team,model"), goodput,
		"H100 vision 0.733333 1 744", "A100 vision 1 0 none", "A100 speech 1 0 none", "L4 speech 1 0 none",
		"total 0.807229 1 744")
	largestTask := january("task")
	largestTask.Limit = 1
	r.wantFigures(largestTask, goodput, "ml train 0.555556 1 10", "total 0.807229 1 744")

	// The waits are 0, 1, 2 and 10 hours. The 95th percentile is 85% of the way from the third to the last.
	waits := func(h api.Hours) string { return figure(h.MedianWaitSeconds) + " " + figure(h.P95WaitSeconds) }
	r.wantFigures(january("label:team"), waits, "vision 5400 7020", "speech 18000 34200", "total 5400 31680")
	r.wantFigures(largestTask, waits, "ml train 3600 3600", "total 5400 31680")
	r.wantFigures(january("cause"), waits, "none none", "preempted none none", "total 5400 31680")

	// One node had 8 GPUs for 744 hours, and the other 2 for 10 hours. Each had 10 CPUs.
	capacity := func(h api.Hours) string { return figure(h.CapacityGPUHours) + " " + figure(h.CapacityCPUHours) }
	r.wantFigures(january("model"), capacity,
		"H100 5952 none", "A100 none none", "L4 none none", "B200 20 none", "total 5972 7540")
	r.wantFigures(january("cluster,month"), capacity, "prod 2020-01 5972 7540", "total 5972 7540")
	r.wantFigures(january("namespace"), capacity, "ml none none", "audio none none", "total 5972 7540")
	oneNamespace := january("model")
	oneNamespace.Namespace = "audio"
	r.wantFigures(oneNamespace, capacity, "L4 none none", "total none none")
}

func TestALimitedCallerSeesNoCapacityAndOnlyItsOwnUsage(t *testing.T) {
	h := newHarness(t)
	h.publish(januaryEvents()...)
	h.start()
	h.awaitArchived()

	limited := newDirectAPI(t, h.databaseURL).withScope([]string{"audio"})
	for _, by := range []string{"model", "task,label:team", "month,cause", "task,model&format=csv"} {
		status, body := limited.get(api.UsagePath + "?since=2020-01-01&until=2020-02-01&by=" + by)
		hasOwnHours := strings.Contains(body, `"total":{"gpuHours":10,`) || strings.Contains(body, "L4,10,")
		if status != http.StatusOK || !hasOwnHours {
			t.Errorf("by=%s gave %d %s", by, status, body)
		}
		for _, hidden := range []string{"capacityGpuHours", "H100", "B200", "vision", "train", "preempted"} {
			if strings.Contains(body, hidden) {
				t.Errorf("by=%s shows %s: %s", by, hidden, body)
			}
		}
	}
}

func TestTheCSVSaysWhatHasNoPriceAndKeepsTextAsText(t *testing.T) {
	h := newHarness(t)
	formula := billedPod{"=task", "@team", "+model", 1, 2, 0, 0, 10}.event("pod", events.StateSucceeded)
	h.publish(formula)
	r, _ := h.startWithPrices("currency: =USD\ngpuHour: {H100: 5}\ncpuHour: 0.1")
	h.awaitArchived()

	file, err := r.client.UsageCSV(t.Context(), january("task,label:team,model"))
	must(t, err)
	const want = "namespace,task_name,task_id,label:team,model," +
		"gpu_hours,cpu_hours,lost_gpu_hours,lost_cpu_hours,waiting_hours,since,until," +
		"goodput,interruptions,mean_hours_between_interruptions,median_wait_seconds,p95_wait_seconds," +
		"capacity_gpu_hours,capacity_cpu_hours,cost,lost_cost,currency,unpriced_gpu_hours,partial_cost\n" +
		"ml,'=task,'=task,'@team,'+model," +
		"10,20,0,0,0,2020-01-01T00:00:00Z,2020-02-01T00:00:00Z," +
		"1,0,,0,0," +
		",,,,'=USD,10,2\n"
	if string(file) != want {
		t.Errorf("got\n%swant\n%s", file, want)
	}
}

func TestPricesFollowTheirFileUnlessItIsBad(t *testing.T) {
	h := newHarness(t)
	h.publish(januaryEvents()...)
	r, path := h.startWithPrices(januaryPrices)
	h.awaitArchived()
	if notes := r.usage(january("label:team,label:project")).Notes; len(notes) != 2 ||
		!strings.Contains(notes[0], "--labels project") || !strings.Contains(notes[1], "no price for L4,") {
		t.Errorf("the notes are %q", notes)
	}

	must(t, os.WriteFile(path, []byte("gpuHour: {default: 1, nvidia-h100: 5, a100: 2, l4: 1}"), 0o600))
	testenv.Eventually(t, "a note on the misnamed model", func() error {
		notes := strings.Join(r.usage(january("model")).Notes, " ")
		if !strings.HasPrefix(notes, "The default price is charged for H100. The prices also name nvidia-h100,") {
			return fmt.Errorf("the notes are %q", notes)
		}
		return nil
	})

	must(t, os.WriteFile(path, []byte("gpuHour: 1"), 0o600))
	testenv.Eventually(t, "the new prices", func() error {
		report := r.usage(january("model"))
		if cost := figure(report.Total.Cost); cost != "166" || report.Notes != nil {
			return fmt.Errorf("the cost is %s, with the notes %q", cost, report.Notes)
		}
		return nil
	})

	must(t, os.WriteFile(path, []byte("gpuHour: 7\ncpuHour: free"), 0o600))
	r.awaitMetric("prices_file_broken", 1)
	r.awaitLog("kept the old prices")
	report := r.usage(january("model"))
	if cost := figure(report.Total.Cost); cost != "166" {
		t.Errorf("with a bad file the cost is %s", cost)
	}
	if len(report.Notes) != 1 || !strings.Contains(report.Notes[0], "the earlier prices") {
		t.Errorf("with a bad file the notes are %q", report.Notes)
	}
}

// An older watcher's events say neither which model a pod holds, nor how many devices a node's units make.
func TestAnOlderWatchersPodsGetTheModelOfTheirNode(t *testing.T) {
	oldNode := billedNode("n", "H100", 32, hour(0))
	oldNode.Type = events.NodeAdded
	oldNode.Data.Node.Accelerators[0].Devices = 0
	pod := gpuPod{task: "train", uid: "pod", node: "n", gpus: 2, from: hour(1), until: hour(3)}
	beforeItsNode := gpuPod{task: "train", uid: "first", node: "n", gpus: 1, from: hour(1), until: hour(2)}
	published := []events.Event{
		beforeItsNode.failed(), oldNode, pod.running(), pod.failed(), billedNode("n", "H100", 8, hour(0)),
	}

	inOneBatchAndInMany(t, published, func(h *harness) {
		ofCapacity := func(h api.Hours) string { return fmt.Sprint(h.GPUHours, " of ", figure(h.CapacityGPUHours)) }
		h.start().wantFigures(january("model"), ofCapacity, "H100 5 of 5952", "total 5 of 5952")
	})
}

// Only some tasks are summed for a page. Here those that used the most in all have the least in the window.
func TestEachPageOfTasksIsThatOfTheWholeRanking(t *testing.T) {
	h := newHarness(t)
	var want []string
	for i := range 40 {
		task := fmt.Sprintf("task-%02d", i)
		e := billedPod{task: task, gpus: 1, created: -10 * i, scheduled: -10 * i, ends: 50 - i}.
			event(task, events.StateSucceeded)
		h.publish(e)
		want = append(want, task)
	}
	live := gpuPod{task: "live", uid: "live", gpus: 1, from: hour(740)}
	h.publish(live.running())
	r := h.start()
	h.awaitArchived()

	r.wantLists(api.UsagePath, "taskName", map[string]string{
		"by=task&since=2020-01-01&until=2020-02-01": strings.Join(want, " ") + " live",
		"by=task&since=2020-02-01&until=2020-03-01": "live",
	})
}

func TestTheWaitsOfVeryManyTasksAreASampleAndSaySo(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	r.awaitReady()
	// The waits are spread evenly from 0 to 999 seconds.
	h.sql(`
		INSERT INTO taskwire.task_usage (
			task_id, namespace, model, has_several_owners, created_at, started_at,
			live_pods, gpu, cpu, gpu_time, cpu_time
		)
		SELECT n, 'ml', '', false, start, start + n % 1000, 0, 0, 0, 0, 0
		FROM generate_series(1, 60000) n, taskwire.seconds('2020-01-10') start`)

	report := r.usage(january("namespace"))
	median := *cmp.Or(report.Total.MedianWaitSeconds, new(0.0))
	// The median of a sample of 5,000 has a standard error of 7.
	if median < 475 || median > 525 || len(report.Notes) != 1 || !strings.Contains(report.Notes[0], "a sample") {
		t.Errorf("the median is %v, with the notes %q", median, report.Notes)
	}
}
