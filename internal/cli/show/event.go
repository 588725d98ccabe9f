package show

import (
	"fmt"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/pkg/events"
)

// eventTypeWidth is the width to which an event's type is padded. It fits "pod.unschedulable".
const eventTypeWidth = 17

// Event returns one line about an event: its time, type, subject and details.
//
//	2026-12-25 03:12:00  pod.scheduled      ml/train-0  on gpu-17
func (s Style) Event(event *events.Event) string {
	verb := event.Type.Verb()
	eventType := fmt.Sprintf("%-*s", eventTypeWidth, sanitize(string(event.Type.Kind())+"."+verb))
	parts := []string{
		s.paint(dim, event.Time.Local().Format(time.DateTime)),
		s.paint(colourOf(verb), eventType),
		s.paint(bold, sanitize(eventSubject(event))),
	}
	if detail := sanitize(eventDetail(event)); detail != "" {
		parts = append(parts, detail)
	}

	line := strings.Join(parts, "  ")
	switch {
	case event.Data.Initial:
		line += s.paint(dim, "  (found at start)")
	case event.Data.Reconstructed:
		line += s.paint(dim, "  (found after a gap)")
	}
	return line
}

// eventSubject names what an event is about. For a Kubernetes Event, that is the object that the Event is about.
func eventSubject(event *events.Event) string {
	data := &event.Data
	subject := event.Subject
	if data.Event != nil {
		subject = namespacedName(data.Namespace, data.Event.Object.Name)
	}
	return withCluster(data.Cluster, subject)
}

// eventDetail returns what is most worth knowing about an event, or "". The caller sanitizes it.
func eventDetail(event *events.Event) string {
	data := &event.Data
	kind := event.Type.Kind()
	switch kind {
	case events.KindAlert:
		return alertDetail(data.Alert)
	case events.KindEvent:
		return kubeEventDetail(data.Event)
	case events.KindLog:
		return logDetail(data.Log)
	case events.KindService:
		return serviceDetail(data.Service)
	case events.KindResource:
		return data.Resource.Kind
	case events.KindTask:
		return taskDetail(event)
	}

	switch {
	case kind == events.KindWatcher && data.Watcher.Gap != nil:
		gap := data.Watcher.Gap
		return fmt.Sprintf("%s, %.0f s: %s", gap.Resource, gap.Seconds, gap.Reason)
	case showsCause(event):
		return formatCause(data.Cause)
	case kind == events.KindPod && data.Pod.Node != "":
		return "on " + data.Pod.Node
	}
	return ""
}

// showsCause reports whether an event's line gives its cause. That of a deletion would repeat an earlier line.
func showsCause(event *events.Event) bool {
	return event.Data.Cause != nil && event.Type.Verb() != "deleted"
}

func alertDetail(alert *events.Alert) string {
	if alert.Resolution != "" {
		return fmt.Sprintf("[%s] %s", alert.Resolution, alert.Title)
	}
	return fmt.Sprintf("[%s] %s", alert.Severity, alert.Title)
}

func kubeEventDetail(event *events.KubeEvent) string {
	if event.Count > 1 {
		return fmt.Sprintf("%s (x%d): %s", event.Reason, event.Count, event.Message)
	}
	return event.Reason + ": " + event.Message
}

// logDetail returns the log line that matched a failure signature, or else the last line.
func logDetail(log *events.Log) string {
	switch {
	case log.Signature != nil:
		return fmt.Sprintf("%s, %s: %s", log.Container, log.Signature.Name, log.Signature.Line)
	case len(log.Lines) > 0:
		return log.Container + ": " + log.Lines[len(log.Lines)-1]
	}
	return log.Container + " printed nothing"
}

func serviceDetail(service *events.Service) string {
	detail := explain.FormatCount(service.ReadyEndpoints, "ready endpoint")
	if len(service.LoadBalancer) > 0 {
		detail += ", at " + strings.Join(service.LoadBalancer, " ")
	}
	return detail
}

// taskDetail returns a task's kind, followed by the interruption that the event announces, or else the task's
// cause, or else its pod counts and the interruption that it has resumed from.
func taskDetail(event *events.Event) string {
	task, interruption := event.Data.Task, event.Data.Interruption
	if event.Type == events.TaskInterrupted && interruption != nil {
		return fmt.Sprintf("%s, interruption %d, %s", task.Kind, interruption.Number, formatCause(interruption.Cause))
	}
	if showsCause(event) {
		return task.Kind + ", " + formatCause(event.Data.Cause)
	}
	parts := append([]string{task.Kind}, formatPodCounts(task.Pods)...)
	hasResumed := interruption != nil && !interruption.ResumedAt.IsZero()
	if hasResumed && task.State == events.StateRunning {
		parts = append(parts, fmt.Sprint("resumed after interruption ", interruption.Number))
	}
	return strings.Join(parts, ", ")
}
