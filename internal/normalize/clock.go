package normalize

// Kubelets, controllers and operators stamp their reports by their own clocks, which can be wrong
// by years. This file checks such a time against the API server's clock, which shows in an object's
// creationTimestamp and managedFields. Those also hold when we see a change late.
//
// pod_clock.go and node_clock.go add what is special about a node's clock.

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/util/times"
)

// clockTolerance is how far two clocks may differ before one of them counts as wrong.
const clockTolerance = 10 * time.Second

// clocksAgree reports whether two times are the same, as far as clocks can be compared.
func clocksAgree(a, b time.Time) bool { return a.Sub(b).Abs() <= clockTolerance }

// shift adds to a time, unless it is not set.
func shift(t time.Time, by time.Duration) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(by)
}

// period is when something can have happened. An end that is zero is open.
type period struct {
	from, to time.Time
	// endsAtWrite says that the report was written at the period's end. Otherwise it may be much older.
	endsAtWrite bool
}

// periodOf is when the things that an object reports can have happened: between its creation and
// writtenAt. If that is zero, because the object has no managedFields, the present stands in for it.
func periodOf(object metav1.Object, writtenAt, now time.Time) period {
	createdAt := validTime(object.GetCreationTimestamp().Time)
	return period{
		from:        createdAt,
		to:          times.Latest(cmp.Or(writtenAt, now), createdAt),
		endsAtWrite: !writtenAt.IsZero(),
	}
}

// endsBefore and startsAfter report whether a time is outside the period by more than clockTolerance.
func (p period) endsBefore(t time.Time) bool {
	return !p.to.IsZero() && t.After(p.to.Add(clockTolerance))
}

func (p period) startsAfter(t time.Time) bool { return t.Before(p.from.Add(-clockTolerance)) }

func (p period) contains(t time.Time) bool { return !p.endsBefore(t) && !p.startsAfter(t) }

// fit returns a time from a clock that is thought to be some way ahead, corrected if that puts it in
// the period, or else as it is. It returns false if neither is possible. A zero time stays zero.
func (p period) fit(reported time.Time, ahead time.Duration) (at time.Time, possible bool) {
	if reported.IsZero() {
		return reported, true
	}
	if corrected := reported.Add(-ahead); p.contains(corrected) {
		return corrected, true
	}
	return reported, p.contains(reported)
}

// correct is fit with an estimate in the place of an impossible time. Things are mostly reported
// as soon as they happen, so the time of the write is the best one.
func (p period) correct(reported time.Time, ahead time.Duration) time.Time {
	at, possible := p.fit(reported, ahead)
	switch {
	case possible:
		return at
	case p.endsAtWrite, p.endsBefore(at):
		return p.to
	}
	return p.from
}

// lastWrite is when the API server last recorded a change to an object, or zero. It records
// neither a pod's binding, nor an eviction, nor a deletion.
func lastWrite(object metav1.Object) time.Time {
	var last time.Time
	for _, entry := range object.GetManagedFields() {
		last = times.Latest(last, optionalTime(entry.Time))
	}
	return last
}

// lastStatusWrite is lastWrite for an object's status alone, so that a new label does not count.
func lastStatusWrite(object metav1.Object) time.Time {
	var last time.Time
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource == "status" {
			last = times.Latest(last, optionalTime(entry.Time))
		}
	}
	return last
}

// BelievableTime returns latest, which is the latest time in an object, unless that is from a clock
// that is ahead. It then returns the time of the object's last write. A replay sets its clock by this.
func BelievableTime(object metav1.Object, latest time.Time) time.Time {
	recorded := latest
	if obj, isPod := object.(*corev1.Pod); isPod {
		_, recorded = kubeletTimes(obj) // A binding or an eviction can follow the last recorded write.
	}
	if written := (period{to: lastWrite(object)}); written.endsBefore(recorded) {
		return written.to
	}
	return latest
}

// checkedTime is a time in an object's status, and what it was taken for. Its JSON is a stored format.
type checkedTime struct {
	Reported time.Time `json:"reported"`
	// Corrected is zero if the report was believed.
	Corrected time.Time `json:"corrected,omitzero"`
}

// timeChecker checks the times in one version of an object. A time that an earlier version had
// keeps its result, or every later write would move an estimate.
type timeChecker struct {
	period  period
	earlier []checkedTime
	// checked is to be stored, and given to the checker of the next version.
	checked []checkedTime
}

// newTimeChecker goes by any write to the object, because some custom resources have no status
// subresource.
func newTimeChecker(object metav1.Object, earlier []checkedTime, now time.Time) *timeChecker {
	return &timeChecker{period: periodOf(object, lastWrite(object), now), earlier: earlier}
}

// check returns the time to use for one from a clock that is thought to be some way ahead.
func (c *timeChecker) check(reported time.Time, ahead time.Duration) time.Time {
	if reported.IsZero() {
		return reported
	}

	result := checkedTime{Reported: reported}
	if at := c.period.correct(reported, ahead); !at.Equal(reported) {
		result.Corrected = at
	}
	for _, earlier := range c.earlier {
		if earlier.Reported.Equal(reported) {
			result = earlier
		}
	}
	c.checked = append(c.checked, result)
	return cmp.Or(result.Corrected, reported)
}
