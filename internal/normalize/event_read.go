package normalize

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

// combinedPrefix starts the message of an Event into which a recorder has merged others.
const combinedPrefix = "(combined from similar events): "

// readKubeEvent returns an Event's facts, and when it last occurred, which may be zero.
// Recorders of the old and the new API fill different fields, so each has its fallbacks.
func readKubeEvent(obj *corev1.Event) (*events.KubeEvent, time.Time) {
	involved := &obj.InvolvedObject
	eventTime := validTime(obj.EventTime.Time)
	event := &events.KubeEvent{
		UID:    cleanName(string(obj.UID)),
		Name:   cleanName(obj.Name),
		Reason: cleanName(obj.Reason),
		Count:  max(int(obj.Count), 1),
		Object: events.ObjectRef{
			APIVersion: cleanName(involved.APIVersion),
			Kind:       cleanName(involved.Kind),
			Name:       cleanName(involved.Name),
			UID:        cleanName(string(involved.UID)),
		},
		Container: containerInFieldPath(involved.FieldPath),
		Node:      cleanName(obj.Source.Host),
		Reporter:  cleanName(cmp.Or(obj.ReportingController, obj.Source.Component)),
		FirstAt:   cmp.Or(validTime(obj.FirstTimestamp.Time), eventTime, validTime(obj.CreationTimestamp.Time)),
	}
	if involved.Kind == "Node" {
		event.Node = event.Object.Name
	}

	event.Message, event.Combined = strings.CutPrefix(cleanMessage(obj.Message), combinedPrefix)
	quotesCommandOutput := event.Reason == "Unhealthy" || strings.HasSuffix(event.Reason, "Hook")
	if quotesCommandOutput {
		event.Message = maskOutput(event.Message)
	}

	lastAt := cmp.Or(validTime(obj.LastTimestamp.Time), eventTime, event.FirstAt)
	if obj.Series != nil {
		event.Count = max(event.Count, int(obj.Series.Count))
		lastAt = cmp.Or(validTime(obj.Series.LastObservedTime.Time), lastAt)
	}
	return event, lastAt
}

// maxEventDelay is how long before its write an Event can have occurred. A recorder gathers repeats
// for up to half an hour, and keeps trying while it is cut off.
const maxEventDelay = time.Hour

// checkOccurrence returns when an Event last occurred, given the time that it reports, which may be zero.
func checkOccurrence(obj *corev1.Event, reported time.Time, reporterAhead time.Duration, now time.Time) time.Time {
	writtenAt := lastWrite(obj)
	possible := periodOf(obj, writtenAt, now)
	if clocksAgree(reported, possible.to) {
		return reported
	}

	notWrittenBefore := cmp.Or(writtenAt, possible.from)
	possible.from = shift(notWrittenBefore, -maxEventDelay)
	if at, isPossible := possible.fit(reported, reporterAhead); isPossible {
		return at
	}
	return cmp.Or(notWrittenBefore, now)
}

// containerInFieldPath returns "main" for "spec.containers{main}".
func containerInFieldPath(path string) string {
	_, name, found := strings.Cut(path, "{")
	if !found {
		return ""
	}
	return cleanName(strings.TrimSuffix(name, "}"))
}
