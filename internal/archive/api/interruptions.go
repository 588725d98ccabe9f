package api

import (
	"time"

	"github.com/taskwire/taskwire/internal/config/duration"
	"github.com/taskwire/taskwire/pkg/events"
)

// Interruption is an interruption as it was last reported.
type Interruption struct {
	events.Interruption
	// Attempt is the attempt of the task that it happened in.
	Attempt int `json:"attempt"`
}

// InterruptionDetail is an interruption with the pod that its cause names, and that pod's last log lines.
type InterruptionDetail struct {
	Interruption
	// Pod is the pod as it was last seen. It is absent if a queue evicted the task, or the pod is past its retention.
	Pod *Pod `json:"pod,omitempty"`
	// Log is the log.captured event for the container's run that the cause is about, if its lines could be fetched.
	Log      *Event   `json:"log,omitempty"`
	Position Position `json:"position"`
}

// CheckpointInterval reads [events.CheckpointAnnotation] from a task's annotations. It returns nil if there is no such
// annotation, and an error that gives the right form if its value is not a length of time.
func CheckpointInterval(annotations map[string]string) (*time.Duration, error) {
	value, annotated := annotations[events.CheckpointAnnotation]
	if !annotated {
		return nil, nil
	}
	interval, err := duration.ParseAnnotation(value)
	if err != nil {
		return nil, err
	}
	return &interval, nil
}
