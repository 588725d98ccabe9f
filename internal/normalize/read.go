package normalize

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// These bounds keep every event far below NATS's default limit of 1 MiB.
const (
	maxName    = 253
	maxMessage = 2048
	maxSummary = 400
	maxItems   = 64
)

func name(s string) string { return text.Line(s, maxName) }

func message(s string) string { return text.Clean(s, maxMessage) }

// printed is message for what a program may have written, secrets and all.
func printed(s string) string {
	if s == "" {
		return ""
	}
	return text.Cut(logscan.Mask(text.Clean(s, 4*maxMessage)), maxMessage)
}

// when drops impossible times, such as the 1970 start of a container that never ran.
func when(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 2000 || t.Year() > 9000 {
		return time.Time{}
	}
	return t
}

func whenSet(t *metav1.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return when(t.Time)
}

// deletionRequested is when an object's deletion was asked for, or zero.
// deletionTimestamp is the deadline, not the request.
func deletionRequested(object metav1.Object) time.Time {
	deadline := whenSet(object.GetDeletionTimestamp())
	if grace := object.GetDeletionGracePeriodSeconds(); grace != nil && !deadline.IsZero() {
		return when(deadline.Add(-time.Duration(*grace) * time.Second))
	}
	return deadline
}

// quantities converts to base units.
func quantities(list corev1.ResourceList) map[string]float64 {
	var amounts map[string]float64
	for _, resource := range slices.Sorted(maps.Keys(list)) {
		quantity := list[resource]
		if quantity.IsZero() || len(amounts) == maxItems {
			continue
		}
		if amounts == nil {
			amounts = make(map[string]float64, len(list))
		}
		if resource == corev1.ResourceCPU {
			amounts["cpu"] = float64(quantity.MilliValue()) / 1000
		} else {
			amounts[name(string(resource))] = float64(quantity.Value())
		}
	}
	return amounts
}

func controllerOf(object metav1.Object) *events.ObjectRef {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil || ref.UID == "" {
		return nil
	}
	return &events.ObjectRef{APIVersion: name(ref.APIVersion), Kind: name(ref.Kind), Name: name(ref.Name), UID: name(string(ref.UID))}
}

// firstOf returns the value of the first key that has one.
func firstOf(values map[string]string, keys ...string) string {
	for _, key := range keys {
		if value := values[key]; value != "" {
			return name(value)
		}
	}
	return ""
}
