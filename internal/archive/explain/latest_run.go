package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/times"
)

// latestRun is the part of a task's life that an explanation is about. An interruption ends one run, and the next
// begins when the task resumes.
type latestRun struct {
	// began is zero if the task has had no earlier run.
	began time.Time
	// pods leaves out those of earlier runs and earlier attempts.
	pods []*api.Pod
	// countedPods stand for those of its pods that the archiver has only counted.
	countedPods []countedPod
	// podsOmitted is how many more it may have had.
	podsOmitted int
}

// countedPod stands for a number of pods that fared as it did, and finished no later.
type countedPod struct {
	pod   *api.Pod
	count int
}

// findLatestRun returns the run in which the focus pod had its trouble, or without one the last to begin.
func findLatestRun(task *api.TaskDetail, focus *FocusPod) latestRun {
	var troubleAt time.Time
	if focus != nil {
		troubleAt = focus.At
	}
	run := latestRun{began: lastResumption(task.Interruptions, troubleAt)}

	// A run can fail before all its pods are running, and then the task never resumed in it.
	if focus != nil {
		createdAt := focus.findRecord(task.Pods).CreatedAt
		isBeforePod := func(interruption api.Interruption) bool { return interruption.At.Before(createdAt) }
		if slices.ContainsFunc(task.Interruptions, isBeforePod) {
			run.began = times.Latest(run.began, createdAt)
		}
	}

	newest := newestPodOfEachRank(task.Pods, times.Latest(run.began, troubleAt))
	for i := range task.Pods {
		pod := &task.Pods[i]
		// A pod on a lost node can stay long after its replacement has started.
		wasReplaced := pod.Rank != nil && pod.CreatedAt.Before(newest[rankOf(pod)])
		if !wasReplaced && !run.beganAfterEndOf(pod) && !endedInEarlierAttempt(pod, task) {
			run.pods = append(run.pods, pod)
		}
	}

	run.accountForOmittedPods(task)
	return run
}

// accountForOmittedPods sets the run's countedPods and podsOmitted.
func (r *latestRun) accountForOmittedPods(task *api.TaskDetail) {
	uncounted := task.PodsOmitted
	for _, outcome := range task.OmittedOutcomes {
		uncounted -= outcome.Pods
		pod := &api.Pod{Attempt: outcome.Attempt, Cause: outcome.Cause}
		pod.State = outcome.State
		pod.FinishedAt = outcome.LastFinishedAt
		if !r.beganAfterEndOf(pod) && !endedInEarlierAttempt(pod, task) {
			r.countedPods = append(r.countedPods, countedPod{pod: pod, count: outcome.Pods})
		}
	}

	// The archiver leaves out the pods of earlier runs first. If it has kept any, or has counted the rest of this run,
	// those that remain are of earlier runs.
	keptEarlierPods := len(r.pods) < len(task.Pods)
	restAreEarlier := !r.began.IsZero() && (keptEarlierPods || len(task.OmittedOutcomes) > 0)
	if !restAreEarlier {
		r.podsOmitted = uncounted
	}
}

// lastResumption returns when the task last resumed before a moment, or at all if the moment is zero. It returns the
// zero time if the task has not.
func lastResumption(interruptions []api.Interruption, before time.Time) time.Time {
	var last time.Time
	for _, interruption := range interruptions {
		if before.IsZero() || interruption.ResumedAt.Before(before) {
			last = times.Latest(last, interruption.ResumedAt)
		}
	}
	return last
}

// beganAfter reports whether a moment is known to belong to an earlier run. Times are in whole seconds, and the last
// failure of one run can be in the same second as the start of the next.
func (r latestRun) beganAfter(moment time.Time) bool {
	return !moment.IsZero() && !moment.After(r.began)
}

func (r latestRun) beganAfterEndOf(pod *api.Pod) bool {
	return pod.State.Ended() && r.beganAfter(cmp.Or(pod.FinishedAt, pod.DeletedAt))
}

func endedInEarlierAttempt(pod *api.Pod, task *api.TaskDetail) bool {
	return pod.State.Ended() && pod.Attempt < task.Attempt
}

// roleAndRank is what a pod has in common with its replacements.
type roleAndRank struct {
	role string
	rank int
}

// rankOf is only for a pod that has a rank.
func rankOf(pod *api.Pod) roleAndRank { return roleAndRank{role: pod.Role, rank: *pod.Rank} }

// newestPodOfEachRank returns when each rank last got a new pod before a moment.
func newestPodOfEachRank(pods []api.Pod, before time.Time) map[roleAndRank]time.Time {
	newest := map[roleAndRank]time.Time{}
	for i := range pods {
		pod := &pods[i]
		if pod.Rank != nil && pod.CreatedAt.Before(before) {
			newest[rankOf(pod)] = times.Latest(newest[rankOf(pod)], pod.CreatedAt)
		}
	}
	return newest
}
