package gangs

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

var start = time.Date(2026, 3, 1, 3, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }

// statusTime is a time as the API server stores it, in whole seconds.
func statusTime(seconds float64) metav1.Time {
	return metav1.NewTime(at(seconds).Truncate(time.Second))
}

// setup is the circumstances under which a gang fails.
type setup struct {
	// inMessages puts each log's end into the termination message, and reads no logs, as in a replay.
	inMessages bool
	// ownerDeletesPeers has the Job delete the other pods half a second after the first exit.
	ownerDeletesPeers bool
	// fetchTakes is how long a log takes to come. It is 50 ms if it is zero.
	fetchTakes time.Duration
	forbidden  bool
}

// player holds both cores, and what is still to happen to them.
type player struct {
	setup
	gang     corpus.Gang
	watcher  *normalize.Core
	notifier *alerting.Core

	now             time.Time
	agenda          []happening
	resourceVersion int

	reads     int
	published []*events.Event
	// firstExitAt and openedAt are when the first pod ended, and when the alert opened.
	firstExitAt, openedAt time.Time
}

type happening struct {
	at time.Time
	do func() []record.Record
}

// play runs a gang as an Indexed Job with no retries, until a minute after its last exit.
func play(gang corpus.Gang, s setup) *player {
	p := &player{
		setup:    s,
		gang:     gang,
		watcher:  normalize.New(normalize.Config{Cluster: "default"}),
		notifier: alerting.New(alerting.Defaults),
		now:      start,
	}
	if !s.inMessages {
		p.watcher.SetLogReader(p)
	}

	firstFailure, lastExit := p.planDeletions()
	p.firstExitAt = at(firstFailure)
	p.show(0, p.job(0))
	for _, rank := range p.gang.Ranks {
		p.planPod(rank)
	}
	p.show(lastExit+1, p.job(lastExit+1))

	p.runUntil(at(lastExit + 60))
	return p
}

// planDeletions cuts the ranks' lives short if the owner deletes them.
func (p *player) planDeletions() (firstFailure, lastExit float64) {
	firstFailure = 1e9
	for _, rank := range p.gang.Ranks {
		if rank.ExitCode != 0 {
			firstFailure = min(firstFailure, rank.EndedAt)
		}
	}

	p.gang.Ranks = slices.Clone(p.gang.Ranks)
	for i := range p.gang.Ranks {
		rank := &p.gang.Ranks[i]
		if deletedAt := firstFailure + 0.5; p.ownerDeletesPeers && rank.EndedAt > deletedAt {
			rank.DeletedAt = deletedAt
			rank.EndedAt = min(rank.EndedAt, deletedAt+2)
			rank.ExitCode = 143
		}
		lastExit = max(lastExit, rank.EndedAt)
	}
	return firstFailure, lastExit
}

// job is the Job as it is created, or as it has failed at a later time.
func (p *player) job(failedAt float64) *batchv1.Job {
	size := int32(len(p.gang.Ranks))
	job := &batchv1.Job{
		TypeMeta:   metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "train", UID: "train", CreationTimestamp: statusTime(0)},
		Spec:       batchv1.JobSpec{Parallelism: &size, Completions: &size, BackoffLimit: new(int32(0))},
	}
	if failedAt > 0 {
		job.Status.Conditions = []batchv1.JobCondition{{
			Type: batchv1.JobFailed, Status: corev1.ConditionTrue,
			Reason: "BackoffLimitExceeded", LastTransitionTime: statusTime(failedAt),
		}}
	}
	return job
}

func (p *player) planPod(rank corpus.Rank) {
	name := fmt.Sprintf("train-%d-abcde", rank.Rank)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ml", Name: name, UID: types.UID(name), CreationTimestamp: statusTime(0),
			Labels:          map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(rank.Rank)},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.job(0), p.job(0).GroupVersionKind())},
		},
		Spec: corev1.PodSpec{
			NodeName:      fmt.Sprint("gpu-", rank.Rank),
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main"}},
		},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning,
			PodIP: rank.IP,
			ContainerStatuses: []corev1.ContainerStatus{{
				Name:  "main",
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: statusTime(0)}},
			}},
		},
	}
	p.show(0, pod.DeepCopy())

	if rank.DeletedAt > 0 {
		pod.DeletionTimestamp = new(statusTime(rank.DeletedAt + 30))
		pod.DeletionGracePeriodSeconds = new(int64(30))
		p.show(rank.DeletedAt, pod.DeepCopy())
	}

	exit := &corev1.ContainerStateTerminated{
		ExitCode: int32(rank.ExitCode), Reason: "Error", StartedAt: statusTime(0), FinishedAt: statusTime(rank.EndedAt),
	}
	pod.Status.Phase = corev1.PodFailed
	if rank.ExitCode == 0 {
		pod.Status.Phase = corev1.PodSucceeded
		exit.Reason = "Completed"
	} else if p.inMessages {
		exit.Message = joinLines(linesUntil(rank, at(rank.EndedAt)))
	}
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: exit}
	p.show(rank.EndedAt, pod)
}

func linesUntil(rank corpus.Rank, until time.Time) []normalize.LogLine {
	var lines []normalize.LogLine
	for _, line := range rank.Log {
		if !at(line.At).After(until) && line.At <= rank.EndedAt {
			lines = append(lines, normalize.LogLine{At: at(line.At), Text: line.Text})
		}
	}
	return lines
}

func joinLines(lines []normalize.LogLine) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line.Text + "\n")
	}
	return text.String()
}

// show has the watcher see an object at some time.
func (p *player) show(seconds float64, object metav1.Object) {
	p.plan(at(seconds), func() []record.Record {
		p.resourceVersion++
		object.SetResourceVersion(strconv.Itoa(p.resourceVersion))
		return p.watcher.Observe(normalize.Observation{Object: object}, p.now)
	})
}

// plan adds a happening after all those that are not later.
func (p *player) plan(when time.Time, do func() []record.Record) {
	index, _ := slices.BinarySearchFunc(p.agenda, when, func(h happening, when time.Time) int {
		return cmp.Or(h.at.Compare(when), -1)
	})
	p.agenda = slices.Insert(p.agenda, index, happening{at: when, do: do})
}

// Request implements normalize.LogReader, with the real fetcher's limit on requests that are not urgent.
func (p *player) Request(request normalize.LogRequest) normalize.LogOutlook {
	if !request.Urgent && p.reads >= 8 {
		return normalize.LogSkipped
	}
	p.reads++

	index, _ := strconv.Atoi(strings.Split(request.Pod, "-")[1])
	lines := linesUntil(p.gang.Ranks[index], p.now)
	p.plan(p.now.Add(cmp.Or(p.fetchTakes, 50*time.Millisecond)), func() []record.Record {
		if p.forbidden {
			return p.watcher.ObserveLog(request.Failed(true), p.now)
		}
		return p.watcher.ObserveLog(request.Scan(logscan.Scanner{}, lines, 50), p.now)
	})
	return normalize.LogExpected
}

// runUntil lets the happenings and both cores' timers take their turns.
func (p *player) runUntil(end time.Time) {
	for {
		next := happening{at: end}
		if len(p.agenda) > 0 && p.agenda[0].at.Before(end) {
			next = p.agenda[0]
		}

		watcherDue, notifierDue := p.watcher.Due(), p.notifier.Due()
		switch {
		case isDueBy(watcherDue, next.at) && !isDueBy(notifierDue, watcherDue.Add(-1)):
			p.now = watcherDue
			p.publish(p.watcher.Tick(p.now))
		case isDueBy(notifierDue, next.at):
			p.now = notifierDue
			p.keep(p.notifier.Tick(p.now))
		case next.do != nil:
			p.now = next.at
			p.agenda = p.agenda[1:]
			p.publish(next.do())
		default:
			return
		}
	}
}

func isDueBy(due, by time.Time) bool { return !due.IsZero() && !due.After(by) }

// publish passes the watcher's events to the notifier.
func (p *player) publish(records []record.Record) {
	for _, r := range records {
		if r.Event != nil {
			p.published = append(p.published, r.Event)
			p.keep(p.notifier.Handle(r.Event, p.now))
		}
	}
}

func (p *player) keep(records []record.Record) {
	for _, r := range records {
		if r.Event == nil {
			continue
		}
		p.published = append(p.published, r.Event)
		if r.Event.Type == events.AlertOpened {
			p.openedAt = p.now
		}
	}
}

func (p *player) eventsOf(kind events.Kind) []*events.Event {
	return slices.DeleteFunc(slices.Clone(p.published), func(e *events.Event) bool { return e.Type.Kind() != kind })
}

// taskCause is the cause in the task's last event.
func (p *player) taskCause(t *testing.T) *events.Cause {
	t.Helper()
	all := p.eventsOf(events.KindTask)
	last := all[len(all)-1].Data
	if last.Task.State != events.StateFailed || last.Task.ReadingLogs {
		t.Fatalf("the task ends as %+v", last.Task)
	}
	return last.Cause
}
