package archiver_test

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

func hour(h int) time.Time { return at(3600 * h) }

func stamp(t time.Time) string { return t.Format(time.RFC3339) }

func (a *replica) usage(q api.UsageQuery) api.Usage {
	a.t.Helper()
	u, err := a.client.Usage(a.t.Context(), q)
	must(a.t, err)
	return u
}

// requesting is a pod's event, with its times in hours. One that ends at 0 has not ended.
func requesting(task, uid string, state events.State, gpus, cpus float64, created, scheduled, finished int) events.Event {
	e := podEvent(task, uid, state)
	p := e.Data.Pod
	p.Requests = map[string]float64{"nvidia.com/gpu": gpus, "cpu": cpus, "memory": 1 << 30, "rdma/hca": 1}
	if p.CreatedAt, p.ScheduledAt = hour(created), hour(scheduled); finished != 0 {
		p.FinishedAt = hour(finished)
	}
	return e
}

// The window is hours 20 to 50, with midnights at 24 and 48.
//
//	pod      GPUs CPUs  waits  holds   in the window      GPU-h  CPU-h  waited
//	first      8   32   17-18  18-23   3 h, cut and lost    24     96     0
//	retry      8   32   23-25  25-35   10 h                 80    320     2
//	serving    1   0.5  39-40  40-     10 h, cut            10      5     1
func TestUsageEqualsAFigureWorkedOutByHand(t *testing.T) {
	first := requesting("train", "first", events.StateFailed, 8, 32, 17, 18, 23)
	first.Data.Cause = &events.Cause{Code: events.CausePreempted, Fault: events.FaultInfrastructure, Retrying: true}
	serving := requesting("site", "serving", events.StateRunning, 1, 0.5, 39, 40, 0)
	serving.Data.Namespace, serving.Data.Task.Kind, serving.Data.Task.User = "web", "Deployment", "bo"
	inOneBatchAndMany(t, []events.Event{
		requesting("train", "first", events.StateRunning, 8, 32, 17, 18, 0), first,
		requesting("train", "retry", events.StateSucceeded, 8, 32, 23, 25, 35), taskEvent("train", events.StateSucceeded), serving,
	}, func(r *rig) {
		a := r.start()
		for q, want := range map[api.UsageQuery]string{
			{}:                             "ml {104 416 24 96 2}, web {10 5 0 0 1}",
			{By: "kind,user"}:              "Job {104 416 24 96 2}, bo Deployment {10 5 0 0 1}",
			{By: "cause,fault"}:            "{90 325 0 0 3}, preempted infrastructure {24 96 24 96 0}",
			{By: "day"}:                    "2020-01-02 {88 324 0 0 2}, 2020-01-01 {24 96 24 96 1}, 2020-01-03 {2 1 0 0 0}",
			{By: "cluster", Kind: "job"}:   "prod {104 416 24 96 2}",
			{User: "bo", Namespace: "web"}: "web {10 5 0 0 1}",
			{Cluster: "dev"}:               "",
		} {
			q.Since, q.Until = stamp(hour(20)), stamp(hour(50))
			var rows []string
			for _, row := range a.usage(q).Items {
				rows = append(rows, strings.TrimSpace(fmt.Sprint(groupOf(row), " ", row.Hours)))
			}
			if got := strings.Join(rows, ", "); got != want {
				r.t.Errorf("%+v gave\n%s\nwant\n%s", q, got, want)
			}
		}
		window := "since=" + stamp(hour(20)) + "&until=" + stamp(hour(50))
		a.wantLists(api.UsagePath, "day", map[string]string{"by=day&" + window: "2020-01-02 2020-01-01 2020-01-03"})
		var page api.Usage
		if a.get(api.UsagePath+"?limit=1&"+window, &page); fmt.Sprint(page.Total) != "{114 421 24 96 3}" {
			r.t.Errorf("the total over all pages is %v", page.Total)
		}
		if got := a.usage(api.UsageQuery{Until: "2100-01-01"}); got.Total.GPUHours != 720 || got.Until.After(time.Now()) {
			r.t.Errorf("the last 30 days of the pod that still runs are %+v", got)
		}
	})
}

func groupOf(row api.UsageRow) string {
	return strings.Join(strings.Fields(fmt.Sprintln(row.Cluster, row.Namespace, row.User, row.Kind, row.Cause, row.Fault, row.Day)), " ")
}

// life is a pod as the property test knows it. Its times are seconds, for at.
type life struct {
	namespace, lost    string
	gpus, cpus         float64
	came, placed, went int
}

const randomDays = 6

// randomTask gives a task's events, its pods' in order and its own anywhere among them.
func randomTask(rnd *rand.Rand, id string) (story []events.Event, lives []life) {
	namespace, service := fmt.Sprint("team-", rnd.IntN(3)), rnd.IntN(6) == 0
	for attempt := range 1 + rnd.IntN(2) {
		failed, from := rnd.IntN(3) == 0, len(story)
		add := func(e events.Event, place int) {
			e.Data.Namespace, e.Data.Task.Attempt, e.Data.Task.LongRunning = namespace, attempt+1, service
			story = slices.Insert(story, place, e)
		}
		for i := range 1 + rnd.IntN(3) {
			l := life{namespace: namespace, gpus: float64(rnd.IntN(9)), cpus: float64(rnd.IntN(40)) / 4, came: 3600 * rnd.IntN(24*randomDays)}
			l.placed = l.came + rnd.IntN(2)*rnd.IntN(40_000)
			l.went = l.placed + rnd.IntN(1+rnd.IntN(200_000))
			end := []events.State{events.StateSucceeded, events.StateFailed, events.StateStopped, events.StateRunning, events.StatePending}[rnd.IntN(5)]
			pod := events.Pod{UID: fmt.Sprint(id, "-", attempt, "-", i), CreatedAt: at(l.came), Requests: map[string]float64{"amd.com/gpu": l.gpus, "cpu": l.cpus}}
			tell := func(state events.State, cause *events.Cause) {
				e := podEvent(id, pod.UID, state)
				pod.State = state
				e.Data.Pod, e.Data.Cause = new(pod), cause
				add(e, len(story))
			}
			if tell(events.StatePending, nil); end == events.StatePending {
				l.placed = math.MaxInt32
			} else {
				pod.ScheduledAt = at(l.placed)
				tell(events.StateRunning, nil)
			}
			var cause *events.Cause
			if end == events.StateFailed {
				cause, l.lost = &events.Cause{Code: events.CauseExitCode}, "exit_code"
			}
			if end.Ended() {
				pod.FinishedAt = at(l.went + 60) // An estimate, which the next event corrects.
				tell(end, cause)
				pod.FinishedAt, pod.DeletedAt = at(l.went), at(l.went+rnd.IntN(50_000))
				tell(end, cause)
			} else {
				l.went = math.MaxInt32
			}
			if failed && end != events.StateSucceeded {
				l.lost = "oom_killed"
			}
			if service {
				l.lost = ""
			}
			lives = append(lives, l)
		}
		if failed {
			e := taskEvent(id, events.StateFailed)
			e.Data.Cause = outOfMemory
			add(e, from+rnd.IntN(len(story)-from+1))
		}
	}
	return story, lives
}

func directSum(lives []life, since, until time.Time, by string) map[string]api.Hours {
	sums := map[string]api.Hours{}
	for _, l := range lives {
		for d := -1; d < 2*randomDays; d++ {
			within := func(from, to int) float64 {
				return float64(max(0, min(at(to).Unix(), until.Unix(), hour(24*d+24).Unix())-max(at(from).Unix(), since.Unix(), hour(24*d).Unix()))) / 3600
			}
			var row api.UsageRow
			if strings.Contains(by, "namespace") {
				row.Namespace = l.namespace
			}
			if strings.Contains(by, "cause") {
				row.Cause = events.CauseCode(l.lost)
			}
			if strings.Contains(by, "day") {
				row.Day = hour(24 * d).Format(time.DateOnly)
			}
			sum, held := sums[groupOf(row)], within(l.placed, l.went)
			sum.GPUHours, sum.CPUHours, sum.WaitingHours = sum.GPUHours+held*l.gpus, sum.CPUHours+held*l.cpus, sum.WaitingHours+within(l.came, l.placed)
			if l.lost != "" {
				sum.LostGPUHours, sum.LostCPUHours = sum.LostGPUHours+held*l.gpus, sum.LostCPUHours+held*l.cpus
			}
			if sum != (api.Hours{}) {
				sums[groupOf(row)] = sum
			}
		}
	}
	return sums
}

func TestRollUpsEqualTheDirectSum(t *testing.T) {
	r := newRig(t)
	a := r.start()
	rnd := rand.New(rand.NewPCG(6, 4)) //nolint:gosec // A failure must be repeatable.
	var story []events.Event
	var lives []life
	for i := range 40 {
		told, lived := randomTask(rnd, fmt.Sprint("task-", i))
		story, lives = append(story, told...), append(lives, lived...)
	}
	// An edge may move, to a midnight, only if it is older than the pods' retention.
	check := func(stage string, exactFrom time.Time) {
		r.settle()
		for i := range 140 {
			round := []int{1, 1, 3600, 86400}[rnd.IntN(4)]
			since := at(rnd.IntN(86400*randomDays) / round * round)
			until := since.Add(time.Duration(rnd.IntN(1+rnd.IntN(86400*4))/round*round) * time.Second)
			by := []string{"namespace,cause", "namespace,cause,day", "namespace", "namespace,day", "cause", "cause,day", "day"}[i%7]
			q, chosen := api.UsageQuery{By: by, Since: stamp(since), Until: stamp(until)}, lives
			if i%5 == 0 {
				q.Namespace, chosen = "team-1", slices.DeleteFunc(slices.Clone(lives), func(l life) bool { return l.namespace != "team-1" })
			}
			u := a.usage(q)
			for asked, given := range map[time.Time]time.Time{since: u.Since, until: u.Until} {
				if !given.Equal(asked) && (!asked.Before(exactFrom) || given.Unix()%86400 != 0 || given.Sub(asked).Abs() >= 24*time.Hour) {
					t.Fatalf("%s: the window's edge moved from %v to %v", stage, asked, given)
				}
			}
			got := map[string]api.Hours{}
			for _, row := range u.Items {
				got[groupOf(row)] = row.Hours
			}
			want := directSum(chosen, u.Since, u.Until, by)
			if !maps.EqualFunc(got, want, func(a, b api.Hours) bool {
				return math.Abs(a.GPUHours-b.GPUHours)+math.Abs(a.CPUHours-b.CPUHours)+math.Abs(a.LostGPUHours-b.LostGPUHours)+
					math.Abs(a.LostCPUHours-b.LostCPUHours)+math.Abs(a.WaitingHours-b.WaitingHours) < 1e-6
			}) {
				t.Fatalf("%s, %+v:\ngot  %v\nwant %v", stage, q, got, want)
			}
		}
	}
	r.publish(story...)
	check("at first", time.Time{})
	r.publish(story...)
	check("after redelivery", time.Time{})

	r.sql(`UPDATE taskwire.pod_records SET stamp = 0`)
	if removed := r.prune(store.Cutoffs{Events: at(0), Pods: hour(84), Tasks: at(0)}); removed["pods"] < 10 {
		t.Fatalf("retention removed only %v", removed)
	}
	check("after retention", hour(72))
	r.publish(story...)
	check("after redelivery of what retention removed", hour(72))
}
