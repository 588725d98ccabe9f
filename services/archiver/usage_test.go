package archiver_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// The window is from hour 20 to hour 50, with midnights at hours 24 and 48. It cuts off the start of the pod "first"
// and the end of the pod "serving". The hours of "first" are lost, because it failed.
//
//	pod      GPUs  CPUs  waits  runs   hours in the window  GPU-hours  CPU-hours  waiting hours
//	first       8    32  17-18  18-23                    3         24         96              0
//	retry       8    32  23-25  25-35                   10         80        320              2
//	serving     1   0.5  39-40  40-                     10         10          5              1
func TestUsageEqualsTheFiguresOfAWorkedExample(t *testing.T) {
	scheduledPod := func(taskID, uid string, state events.State, createdAt, scheduledAt time.Time) events.Event {
		e := podEvent(taskID, uid, state)
		e.Data.Pod.CreatedAt = createdAt
		e.Data.Pod.ScheduledAt = scheduledAt
		return e
	}
	firstRunning := scheduledPod("train", "first", events.StateRunning, hour(17), hour(18))
	firstRunning.Data.Pod.Requests = podRequests(8, 32)

	firstFailed := scheduledPod("train", "first", events.StateFailed, hour(17), hour(18))
	firstFailed.Data.Pod.Requests = podRequests(8, 32)
	firstFailed.Data.Pod.FinishedAt = hour(23)
	firstFailed.Data.Cause = &events.Cause{
		Code:     events.CausePreempted,
		Fault:    events.FaultInfrastructure,
		Retrying: true,
	}

	retry := scheduledPod("train", "retry", events.StateSucceeded, hour(23), hour(25))
	retry.Data.Pod.Requests = podRequests(8, 32)
	retry.Data.Pod.FinishedAt = hour(35)

	serving := scheduledPod("site", "serving", events.StateRunning, hour(39), hour(40))
	serving.Data.Pod.Requests = podRequests(1, 0.5)
	serving.Data.Namespace = "web"
	serving.Data.Task.Kind = "Deployment"
	serving.Data.Task.User = "bo"

	published := []events.Event{firstRunning, firstFailed, retry, taskEvent("train", events.StateSucceeded), serving}
	since, until := rfc3339(hour(20)), rfc3339(hour(50))

	inOneBatchAndInMany(t, published, func(h *harness) {
		r := h.start()
		// Each row is its group, and then its hours: {GPU, CPU, lost GPU, lost CPU, waiting}.
		for query, want := range map[api.UsageQuery]string{
			{}:                             "ml {104 416 24 96 2}, web {10 5 0 0 1}",
			{By: "kind,user"}:              "Job {104 416 24 96 2}, bo Deployment {10 5 0 0 1}",
			{By: "cause,fault"}:            "{90 325 0 0 3}, preempted infrastructure {24 96 24 96 0}",
			{By: "cluster", Kind: "job"}:   "prod {104 416 24 96 2}",
			{User: "bo", Namespace: "web"}: "web {10 5 0 0 1}",
			{Cluster: "dev"}:               "",

			{By: "day"}: "2020-01-02 {88 324 0 0 2}, 2020-01-01 {24 96 24 96 1}, 2020-01-03 {2 1 0 0 0}",
		} {
			query.Since, query.Until = since, until
			if got := describeUsage(r.usage(query)); got != want {
				h.t.Errorf("%+v gave\n%s\nwant\n%s", query, got, want)
			}
		}

		// A report can be read in pages, each of which has the total of all.
		window := "since=" + since + "&until=" + until
		r.wantLists(api.UsagePath, "day", map[string]string{"by=day&" + window: "2020-01-02 2020-01-01 2020-01-03"})
		var firstPage api.Usage
		r.get(api.UsagePath+"?limit=1&"+window, &firstPage)
		if describeHours(firstPage.Total) != "{114 421 24 96 3}" {
			h.t.Errorf("the total over all pages is %v", firstPage.Total)
		}

		// A window ends at the present at the latest, and by default is 30 days long. Only "serving" still runs.
		recent := r.usage(api.UsageQuery{Until: "2100-01-01"})
		if recent.Total.GPUHours != 30*24 || recent.Until.After(time.Now()) {
			h.t.Errorf("the last 30 days of the pod that still runs are %+v", recent)
		}
	})
}

func describeUsage(report api.Usage) string {
	var rows []string
	for _, row := range report.Items {
		rows = append(rows, strings.TrimSpace(groupOf(row)+" "+describeHours(row.Hours)))
	}
	return strings.Join(rows, ", ")
}

func describeHours(h api.Hours) string {
	return fmt.Sprintf("{%v %v %v %v %v}", h.GPUHours, h.CPUHours, h.LostGPUHours, h.LostCPUHours, h.WaitingHours)
}

// groupOf joins those of a row's grouping fields that are not empty.
func groupOf(row api.UsageRow) string {
	all := fmt.Sprintln(row.Cluster, row.Namespace, row.User, row.Kind, row.Cause, row.Fault,
		row.TaskID, row.Model, row.Labels["team"], row.Month, row.Day)
	return strings.Join(strings.Fields(all), " ")
}
