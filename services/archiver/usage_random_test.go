package archiver_test

// The archive answers usage queries from roll-ups by second, hour and day. This file checks them with random tasks and
// random queries, against a direct sum over the pods. Times that are plain integers are arguments for second.

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	secondsPerHour = 3600
	secondsPerDay  = 24 * secondsPerHour
	// randomDays is the number of days over which pods are created and the queries' windows start.
	randomDays = 6
	// never is the time of what has not happened to a pod.
	never = math.MaxInt32
)

func TestRollUpsEqualTheDirectSum(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	rnd := rand.New(rand.NewPCG(6, 4)) //nolint:gosec // A failure must be repeatable.
	var published []events.Event
	var pods []podUsage
	for i := range 40 {
		task := newRandomTask(rnd, fmt.Sprint("task-", i))
		published = append(published, task.events...)
		pods = append(pods, task.pods...)
	}
	checkRandomQueries := func(stage string, exactFrom time.Time) {
		h.awaitArchived()
		for i := range 140 {
			query := randomUsageQuery(rnd, i)
			report := r.usage(query)
			wantWindowEdge(t, stage, query.Since, report.Since, exactFrom)
			wantWindowEdge(t, stage, query.Until, report.Until, exactFrom)

			got := map[string]api.Hours{}
			for _, row := range report.Items {
				got[groupOf(row)] = row.Hours
			}
			want := directSum(pods, query, report.Since, report.Until)
			if !maps.EqualFunc(got, want, nearlyEqualHours) {
				t.Fatalf("%s, %+v:\ngot  %v\nwant %v", stage, query, got, want)
			}
		}
	}

	h.publish(published...)
	checkRandomQueries("at first", time.Time{})
	h.publish(published...)
	checkRandomQueries("after redelivery", time.Time{})

	// Retention keeps a pod whose latest event was stored recently, so make those events look old.
	h.sql(`UPDATE taskwire.pod_records SET stamp = 0`)
	removed := h.prune(store.Cutoffs{Events: hour(0), Pods: hour(84), Tasks: hour(0)})
	if removed["pods"] < 10 {
		t.Fatalf("retention removed only %v", removed)
	}
	midnightBeforeCutoff := hour(72)
	checkRandomQueries("after retention", midnightBeforeCutoff)
	h.publish(published...)
	checkRandomQueries("after redelivery of what retention removed", midnightBeforeCutoff)
}

// randomUsageQuery returns query number i. Its window is random, while its grouping and its filter go round in turn.
func randomUsageQuery(rnd *rand.Rand, i int) api.UsageQuery {
	// Some windows start and end on the hour or at midnight, where the roll-ups meet.
	unit := pick(rnd, 1, 1, secondsPerHour, secondsPerDay)
	roundDown := func(seconds int) int { return seconds / unit * unit }
	start := roundDown(rnd.IntN(randomDays * secondsPerDay))
	length := roundDown(rnd.IntN(1 + rnd.IntN(4*secondsPerDay)))

	groupings := []string{
		"namespace,cause", "namespace,cause,day", "namespace", "namespace,day", "cause", "cause,day", "day",
		"task", "task,cause,day", "label:team,model", "label:team,cause,day", "namespace,model,day", "task,model",
	}
	query := api.UsageQuery{
		By:    groupings[i%len(groupings)],
		Since: rfc3339(second(start)),
		Until: rfc3339(second(start + length)),
	}
	if i%5 == 0 {
		query.Namespace = "team-1"
	}
	return query
}

// wantWindowEdge checks that an edge of a report's window is where the query put it. Before exactFrom the archive has
// only whole days, so there an edge may instead move to the midnight before or after it.
func wantWindowEdge(t *testing.T, stage, requested string, got, exactFrom time.Time) {
	t.Helper()
	want, err := time.Parse(time.RFC3339, requested)
	must(t, err)
	if got.Equal(want) {
		return
	}
	mayMove := want.Before(exactFrom)
	isMidnight := got.Unix()%secondsPerDay == 0
	isWithinADay := got.Sub(want).Abs() < 24*time.Hour
	if !mayMove || !isMidnight || !isWithinADay {
		t.Fatalf("%s: the window's edge moved from %v to %v", stage, want, got)
	}
}

// nearlyEqualHours allows for the rounding of floating-point sums.
func nearlyEqualHours(a, b api.Hours) bool {
	difference := math.Abs(a.GPUHours-b.GPUHours) +
		math.Abs(a.CPUHours-b.CPUHours) +
		math.Abs(a.LostGPUHours-b.LostGPUHours) +
		math.Abs(a.LostCPUHours-b.LostCPUHours) +
		math.Abs(a.WaitingHours-b.WaitingHours)
	return difference < 1e-6
}

// podUsage is what the direct sum needs to know of a pod.
type podUsage struct {
	namespace, task, model, team string
	gpus, cpus                   float64
	created, scheduled, finished int
	// lostTo is the cause under which the pod's hours count as lost. It is empty if they do not.
	lostTo events.CauseCode
}

// directSum works out the hours of each group of a query, pod by pod and day by day. It takes the window apart from
// the query, because the archive may have moved its edges.
func directSum(pods []podUsage, query api.UsageQuery, since, until time.Time) map[string]api.Hours {
	sums := map[string]api.Hours{}
	for _, pod := range pods {
		if query.Namespace != "" && pod.namespace != query.Namespace {
			continue
		}
		// These days cover every window that randomUsageQuery can give.
		for day := -1; day < 2*randomDays; day++ {
			dayStart, dayEnd := hour(24*day), hour(24*(day+1))
			hoursInDayAndWindow := func(from, to int) float64 {
				start := max(second(from).Unix(), since.Unix(), dayStart.Unix())
				end := min(second(to).Unix(), until.Unix(), dayEnd.Unix())
				return float64(max(0, end-start)) / secondsPerHour
			}
			waiting := hoursInDayAndWindow(pod.created, pod.scheduled)
			running := hoursInDayAndWindow(pod.scheduled, pod.finished)

			group := pod.group(query.By, dayStart)
			sum := sums[group]
			sum.WaitingHours += waiting
			sum.GPUHours += running * pod.gpus
			sum.CPUHours += running * pod.cpus
			if pod.lostTo != "" {
				sum.LostGPUHours += running * pod.gpus
				sum.LostCPUHours += running * pod.cpus
			}
			// A report has no row for a group that used nothing.
			if sum != (api.Hours{}) {
				sums[group] = sum
			}
		}
	}
	return sums
}

// group returns the group, as groupOf writes it, in which the pod's hours on some day are counted.
func (p podUsage) group(by string, day time.Time) string {
	var row api.UsageRow
	if strings.Contains(by, "namespace") {
		row.Namespace = p.namespace
	}
	if strings.Contains(by, "task") {
		row.Namespace = p.namespace
		row.TaskID = p.task
	}
	if strings.Contains(by, "model") {
		row.Model = p.model
	}
	if strings.Contains(by, "label:team") {
		row.Labels = map[string]string{"team": p.team}
	}
	if strings.Contains(by, "cause") {
		row.Cause = p.lostTo
	}
	if strings.Contains(by, "day") {
		row.Day = day.Format(time.DateOnly)
	}
	return groupOf(row)
}

// randomTask is a task with one or two attempts, of one to three pods each.
type randomTask struct {
	id          string
	namespace   string
	longRunning bool
	// attempt is the number of the attempt that is being added.
	attempt int

	events []events.Event
	pods   []podUsage
}

func newRandomTask(rnd *rand.Rand, id string) *randomTask {
	task := &randomTask{
		id:          id,
		namespace:   fmt.Sprint("team-", rnd.IntN(3)),
		longRunning: rnd.IntN(6) == 0,
	}
	for range 1 + rnd.IntN(2) {
		task.addAttempt(rnd)
	}
	return task
}

// addAttempt adds the events of an attempt's pods, in order. If the attempt fails, the task's own event goes anywhere
// among them, because usage must not depend on which comes first.
func (task *randomTask) addAttempt(rnd *rand.Rand) {
	task.attempt++
	fails := rnd.IntN(3) == 0
	firstIndex := len(task.events)
	for i := range 1 + rnd.IntN(3) {
		uid := fmt.Sprintf("%s-%d-%d", task.id, task.attempt-1, i)
		task.addPod(rnd, uid, fails)
	}
	if fails {
		failed := taskEvent(task.id, events.StateFailed)
		failed.Data.Cause = outOfMemory
		eventsOfAttempt := len(task.events) - firstIndex
		task.insertEvent(firstIndex+rnd.IntN(eventsOfAttempt+1), failed)
	}
}

// addPod adds the events that take a pod to a random state, and the usage that they should give.
func (task *randomTask) addPod(rnd *rand.Rand, uid string, attemptFails bool) {
	want := podUsage{
		namespace: task.namespace,
		task:      task.id,
		team:      pick(rnd, "", "vision", "speech"),
		gpus:      float64(rnd.IntN(9)),
		cpus:      float64(rnd.IntN(40)) / 4,
		created:   secondsPerHour * rnd.IntN(24*randomDays),
	}
	model := pick(rnd, "A100", "H100")
	// Half of the pods do not wait at all, and short runs are likelier than long ones.
	want.scheduled = want.created + rnd.IntN(2)*rnd.IntN(40_000)
	want.finished = want.scheduled + rnd.IntN(1+rnd.IntN(200_000))
	lastState := pick(rnd,
		events.StateSucceeded, events.StateFailed, events.StateStopped, events.StateRunning, events.StatePending)
	want.lostTo = task.lostTo(lastState, attemptFails)

	pod := events.Pod{
		UID:       uid,
		CreatedAt: second(want.created),
		Requests:  map[string]float64{"amd.com/gpu": want.gpus, "cpu": want.cpus},
		Labels:    map[string]string{"team": want.team},
	}
	task.addPodEvent(pod, events.StatePending)

	if lastState == events.StatePending {
		want.scheduled = never
	} else {
		pod.ScheduledAt = second(want.scheduled)
		if want.gpus > 0 {
			want.model = model
			pod.Accelerators = []events.PodAccelerator{{Resource: "amd.com/gpu", Devices: want.gpus, Model: model}}
		}
		task.addPodEvent(pod, events.StateRunning)
	}

	if lastState.Ended() {
		// The first event has only an estimate of the pod's end, which the second corrects.
		pod.FinishedAt = second(want.finished + 60)
		task.addPodEvent(pod, lastState)
		pod.FinishedAt = second(want.finished)
		pod.DeletedAt = second(want.finished + rnd.IntN(50_000))
		task.addPodEvent(pod, lastState)
	} else {
		want.finished = never
	}
	task.pods = append(task.pods, want)
}

// lostTo returns the cause under which a pod's hours count as lost, if they do.
func (task *randomTask) lostTo(lastState events.State, attemptFails bool) events.CauseCode {
	switch {
	case task.longRunning, lastState == events.StateSucceeded:
		return ""
	case attemptFails:
		return events.CauseOOMKilled // The attempt's cause outranks the pod's own.
	case lastState == events.StateFailed:
		return events.CauseExitCode
	}
	return ""
}

func (task *randomTask) addPodEvent(pod events.Pod, state events.State) {
	pod.State = state
	e := podEvent(task.id, pod.UID, state)
	e.Data.Pod = &pod
	if state == events.StateFailed {
		e.Data.Cause = &events.Cause{Code: events.CauseExitCode}
	}
	task.insertEvent(len(task.events), e)
}

// insertEvent makes an event part of the task's current attempt.
func (task *randomTask) insertEvent(index int, e events.Event) {
	e.Data.Namespace = task.namespace
	e.Data.Task.Attempt = task.attempt
	e.Data.Task.LongRunning = task.longRunning
	task.events = slices.Insert(task.events, index, e)
}

// pick returns one of the choices at random.
func pick[T any](rnd *rand.Rand, choices ...T) T { return choices[rnd.IntN(len(choices))] }
