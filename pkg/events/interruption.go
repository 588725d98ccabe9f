package events

import "time"

// Interruption is a setback that a task outlived: one root cause and its victims, after
// which the owner or the queue ran the work again. The failure that ends a task is not
// one, and neither is a suspension that a person asked for.
type Interruption struct {
	// Number counts the task's interruptions from 1, over all its attempts.
	Number int `json:"number"`
	// Cause is the root cause. It names no pod if a queue evicted the task.
	Cause *Cause `json:"cause"`
	// PodUID is the UID of the pod that the cause names. A replacement can have the same name.
	PodUID string `json:"podUid,omitempty"`
	// At is when the first of its failures happened.
	At time.Time `json:"at"`
	// ResumedAt is when all the task's pods were running again. It is absent until then.
	ResumedAt time.Time `json:"resumedAt,omitzero"`
}

// CheckpointAnnotation says how often a task saves its work, as in "30m". A failure then
// loses at most that much of the work before it.
const CheckpointAnnotation = AnnotationPrefix + "checkpoint-every"

// StallAnnotation says how long a running task may print nothing, as in "15m". After that
// it has the cause [CauseStalled], until it prints again.
const StallAnnotation = AnnotationPrefix + "stall-after"
