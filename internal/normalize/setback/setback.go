// Package setback decides which of a task's failures belong together, and when the task
// has got over them.
//
// Suppose that rank 1 of a gang runs out of memory, and the other ranks exit a few
// seconds later because they have lost it. That is one [Setback]. It goes through up to
// three stages:
//
//  1. It is open. More failures join it, and the first is its root cause.
//  2. The work is run again: a failed pod is replaced, or its container is restarted.
//  3. The task resumes, when all its pods are running again.
//
// A setback becomes an interruption, and gets its number, once it is certain that the
// task lives on. That depends on the task's owner, so package normalize decides it.
//
// Everything here goes by the cluster's timestamps, so a backlog or a replay groups
// failures in the same way as a live watch does.
package setback

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxMembers bounds the failed pods that a setback remembers. The replacement of any one
// of them shows that the work is run again, so a few are enough.
const maxMembers = 4

// Setback is the latest group of failures in a task. Its JSON is a stored format. A stored
// value must not be changed: call Clone first.
type Setback struct {
	// Root is the root cause. Its UID is empty if a queue evicted the task.
	Root rootcause.Failure `json:"root"`
	// Judged is the verdict of the pods' logs on Root's run, if they give one. It takes Root's place.
	Judged *rootcause.Failure `json:"judged,omitempty"`
	// At and LastFailureAt are the times of its first failure and its last.
	At            time.Time `json:"at"`
	LastFailureAt time.Time `json:"lastFailure"`
	// Members are the first few pods that failed.
	Members []Member `json:"members,omitempty"`
	// Later is a failure that came long after Root, if a list gave the two with no word of
	// what happened in between. It may turn out to begin the next setback.
	Later *rootcause.Failure `json:"later,omitempty"`
	// EvictedAt is when a queue last evicted the task in this setback, if it did.
	EvictedAt time.Time `json:"evicted,omitzero"`

	// Size is how many pods the task had when the setback began, or 0 if that is not known.
	Size int `json:"size,omitempty"`
	// SucceededBefore is how many had succeeded by then.
	SucceededBefore int `json:"succeeded,omitempty"`

	// RunsAgain says that the work has been started again. RestartedInPlace says that the
	// last sign of that was a container's restart, and not a new pod.
	RunsAgain        bool `json:"runsAgain,omitempty"`
	RestartedInPlace bool `json:"inPlace,omitempty"`
	// ResumedAt is when all the pods were running again.
	ResumedAt time.Time `json:"resumed,omitzero"`

	// Number is that of the interruption. It is 0 until the setback is published as one.
	Number int `json:"number,omitempty"`
	// OpenedAt and ChangedAt are when the watcher saw the first failure, and the last
	// failure or restart. PublishAt is when it will have waited long enough to be certain.
	// These three are by the watcher's clock.
	OpenedAt  time.Time `json:"opened,omitzero"`
	ChangedAt time.Time `json:"changed,omitzero"`
	PublishAt time.Time `json:"publishAt,omitzero"`
}

// Slot is the place that a pod fills in its task, and that its replacement will fill.
type Slot struct {
	// Name is, for example, the pod's role and rank.
	Name string `json:"name,omitempty"`
	// Exclusive says that only one pod at a time fills the slot. Pods with no rank share theirs.
	Exclusive bool `json:"exclusive,omitempty"`
}

// AnySlot stands for a slot that is not known. Every new pod is taken to fill it.
var AnySlot = Slot{Name: "*"}

// Member is a failed pod, as far as is needed to recognize its replacement.
type Member struct {
	UID     string    `json:"uid"`
	Slot    Slot      `json:"slot"`
	BeganAt time.Time `json:"began,omitzero"`
	// Container and Crash are set if a container failed that is restarted in place.
	Container string `json:"container,omitempty"`
	Crash     int    `json:"crash,omitempty"`
}

// Pods is what a task's pods are doing now.
type Pods struct {
	// Working counts the pods that are running, and whose containers really run.
	Working   int
	Pending   int
	Succeeded int
	// Wanted is how many the owner asks for, or nil if it does not say.
	Wanted *int
	// LastStart is when a container last started.
	LastStart time.Time
}

// New returns the setback that a failure begins. The task had size pods then, and
// succeeded more had finished their work.
func New(root rootcause.Failure, size, succeeded int, now time.Time) *Setback {
	return &Setback{
		Root:            root,
		At:              root.Cause.At,
		LastFailureAt:   root.Cause.At,
		Size:            size,
		SucceededBefore: succeeded,
		OpenedAt:        now,
		ChangedAt:       now,
	}
}

// Clone returns a copy that may be changed.
func (s *Setback) Clone() *Setback {
	clone := *s
	clone.Members = slices.Clone(s.Members)
	return &clone
}

// IsPublished reports whether the setback has become an interruption.
func (s *Setback) IsPublished() bool { return s.Number > 0 }

// HasResumed reports whether all the task's pods have been running again.
func (s *Setback) HasResumed() bool { return !s.ResumedAt.IsZero() }

// WaitsOnlyFor reports whether the setback is no more than one pod that has yet to be replaced.
func (s *Setback) WaitsOnlyFor(uid string) bool {
	return !s.RunsAgain && !s.IsPublished() && len(s.Members) == 1 && s.Members[0].UID == uid
}

// Interruption is the setback as events carry it.
func (s *Setback) Interruption() *events.Interruption {
	root := &s.Root
	if s.Judged != nil && root.UID != "" {
		root = s.Judged
	}
	cause := new(*root.Cause)
	cause.Retrying = true
	return &events.Interruption{Number: s.Number, Cause: cause, PodUID: root.UID, At: s.At, ResumedAt: s.ResumedAt}
}

// AddFailure takes in a pod's failure that belongs to the setback. If the task had
// resumed, it has to do so again.
func (s *Setback) AddFailure(failure rootcause.Failure, slot Slot, now time.Time) {
	s.ConsiderRoot(failure)
	s.LastFailureAt = times.Latest(s.LastFailureAt, failure.Cause.At)
	s.ResumedAt = time.Time{}
	s.ChangedAt = now

	if len(s.Members) >= maxMembers {
		return
	}
	member := Member{UID: failure.UID, Slot: slot, BeganAt: failure.BeganAt, Crash: failure.Crash}
	if failure.Crash > 0 {
		member.Container = failure.Cause.Container
	}
	s.Members = append(s.Members, member)
}

// NoteListedFailure must be called before AddFailure for a failure that nobody saw happen.
// It keeps the root cause of the last group of failures as Later.
func (s *Setback) NoteListedFailure(failure rootcause.Failure) {
	earlier, later := s.Root, failure
	if later.Cause.At.Before(earlier.Cause.At) {
		earlier, later = later, earlier
	}
	if rootcause.WithinVictimWindow(later.Cause.At, earlier.Cause.At) {
		return
	}

	if s.Later == nil || !rootcause.WithinVictimWindow(later.Cause.At, s.Later.Cause.At) {
		s.Later = &later
		return
	}
	inLastGroup := rootcause.WithinVictimWindow(s.Later.Cause.At, later.Cause.At)
	if inLastGroup && rootcause.Compare(later.Cause, s.Later.Cause) < 0 {
		s.Later = &later
	}
}

// AddEviction takes in an eviction by a queue that will admit the task again.
func (s *Setback) AddEviction(cause *events.Cause) {
	s.ConsiderRoot(rootcause.Failure{Cause: cause})
	s.LastFailureAt = times.Latest(s.LastFailureAt, cause.At)
	s.EvictedAt = cause.At
}

// ConsiderRoot makes a failure the root cause if it is a better one, or if it is the root
// cause better explained.
func (s *Setback) ConsiderRoot(failure rootcause.Failure) {
	isRevision := failure.UID != "" && failure.IsSameAs(&s.Root)
	if isRevision || rootcause.Compare(failure.Cause, s.Root.Cause) < 0 {
		s.Root = failure
		s.At = times.Earliest(s.At, failure.Cause.At)
	}
}

// IsOfLaterRun reports whether a failure is that of work which was begun again after the
// setback's first failure.
func (s *Setback) IsOfLaterRun(failure rootcause.Failure, slot Slot) bool {
	for _, member := range s.Members {
		sameContainer := member.UID == failure.UID && member.Container == failure.Cause.Container
		if sameContainer && member.Crash > 0 && failure.Crash > member.Crash {
			return true
		}
		inSameSlot := slot.Exclusive && member.Slot == slot && member.UID != failure.UID
		if inSameSlot && !failure.BeganAt.Before(member.BeganAt) {
			return true
		}
	}
	return failure.UID != s.Root.UID && failure.IsOfLaterRunThan(&s.Root)
}

// CameAfter reports whether one of the setback's pods was begun only after a failure.
func (s *Setback) CameAfter(failure rootcause.Failure) bool {
	return slices.ContainsFunc(s.Members, func(member Member) bool {
		return member.BeganAt.After(failure.BeganAt) && !member.BeganAt.Before(failure.Cause.At)
	})
}

// IsLateVictim reports whether a failure belongs to the setback even if the task has
// resumed. A container can be restarted before its peers have noticed that it was gone.
func (s *Setback) IsLateVictim(failure rootcause.Failure, slot Slot) bool {
	hadPeers := s.Size != 1
	return hadPeers && !s.IsOfLaterRun(failure, slot) && rootcause.WithinVictimWindow(failure.Cause.At, s.At)
}

// IsReplacement reports whether a pod takes the place of one that failed. isNew says that
// it is seen for the first time.
func (s *Setback) IsReplacement(pod *events.Pod, slot Slot, isNew bool) bool {
	for _, member := range s.Members {
		if member.UID == pod.UID || (member.Slot != slot && member.Slot != AnySlot) {
			continue
		}
		// Within one second only the order of arrival tells which pod is the newer.
		arrivedLater := isNew && !pod.State.Ended() && pod.CreatedAt.Equal(member.BeganAt)
		isNewer := pod.CreatedAt.After(member.BeganAt) || arrivedLater
		// In a shared slot, a pod from before the failure is a peer.
		wasThereBefore := pod.CreatedAt.Before(s.At) || (pod.CreatedAt.Equal(s.At) && !isNew)
		mayBePeer := !member.Slot.Exclusive && wasThereBefore
		if isNewer && !mayBePeer {
			return true
		}
	}
	return false
}

// HasRestarted reports whether a container that failed in the setback has started again in a pod.
func (s *Setback) HasRestarted(pod *events.Pod) bool {
	for _, member := range s.Members {
		if member.UID != pod.UID || member.Crash == 0 {
			continue
		}
		for i := range pod.Containers {
			container := &pod.Containers[i]
			if container.Name == member.Container && container.Restarts >= member.Crash {
				return true
			}
		}
	}
	return false
}

// IsWhole reports whether the work runs again, on as many pods as before.
func (s *Setback) IsWhole(pods Pods) bool {
	if !s.RunsAgain || pods.LastStart.Before(s.At) {
		return false
	}
	if pods.Wanted != nil && pods.Working >= max(*pods.Wanted, 1) {
		return true
	}

	// Many owners count pods that have finished, or have not been started, among those that
	// they want. So the number from before the setback is enough too.
	if s.Size > 0 {
		succeededSince := pods.Succeeded - s.SucceededBefore
		return pods.Working+succeededSince >= s.Size
	}
	noneMissing := pods.Wanted == nil || pods.Working+pods.Succeeded >= *pods.Wanted
	return pods.Working > 0 && pods.Pending <= 0 && noneMissing
}

// Resume records that the task is whole again, since its last container started.
func (s *Setback) Resume(lastStart time.Time) { s.ResumedAt = times.Latest(lastStart, s.LastFailureAt) }
