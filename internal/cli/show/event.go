package show

import (
	"fmt"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/pkg/events"
)

// Event is one line about an event.
func (s Style) Event(e *events.Event) string {
	subject := e.Subject
	if e.Data.Event != nil {
		about := e.Data.Event.Object
		subject = strings.TrimPrefix(e.Data.Namespace+"/"+about.Name, "/")
	}
	if e.Data.Cluster != "default" {
		subject = e.Data.Cluster + ":" + subject
	}
	what := fmt.Sprintf("%-17s", safe(string(e.Type.Kind())+"."+e.Type.Verb()))
	line := s.paint(dim, e.Time.Local().Format(time.DateTime)) + "  " + s.paint(colourOf(e.Type.Verb()), what) + "  " + s.paint(bold, safe(subject))
	if detail := safe(detailOf(e)); detail != "" {
		line += "  " + detail
	}
	if e.Data.Initial {
		line += s.paint(dim, "  (found at start)")
	} else if e.Data.Reconstructed {
		line += s.paint(dim, "  (found after a gap)")
	}
	return line
}

func detailOf(e *events.Event) string {
	switch d, kind := &e.Data, e.Type.Kind(); {
	case kind == events.KindAlert && d.Alert.Resolution != "":
		return fmt.Sprintf("[%s] %s", d.Alert.Resolution, d.Alert.Title)
	case kind == events.KindAlert:
		return fmt.Sprintf("[%s] %s", d.Alert.Severity, d.Alert.Title)
	case kind == events.KindEvent && d.Event.Count > 1:
		return fmt.Sprintf("%s (x%d): %s", d.Event.Reason, d.Event.Count, d.Event.Message)
	case kind == events.KindEvent:
		return d.Event.Reason + ": " + d.Event.Message
	case kind == events.KindWatcher && d.Watcher.Gap != nil:
		return fmt.Sprintf("%s, %.0f s: %s", d.Watcher.Gap.Resource, d.Watcher.Gap.Seconds, d.Watcher.Gap.Reason)
	case kind == events.KindLog:
		return logDetail(d.Log)
	case kind == events.KindService:
		return serviceDetail(d.Service)
	case kind == events.KindResource:
		return d.Resource.Kind
	case kind == events.KindTask && d.Cause != nil && e.Type != events.TaskDeleted:
		return d.Task.Kind + ", " + Cause(d.Cause)
	case kind == events.KindTask:
		return d.Task.Kind + podCounts(d.Task.Pods)
	case d.Cause != nil && e.Type.Verb() != "deleted":
		return Cause(d.Cause)
	case kind == events.KindPod && d.Pod.Node != "":
		return "on " + d.Pod.Node
	}
	return ""
}

// logDetail gives the one line that says most.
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
	detail := explain.Count(service.ReadyEndpoints, "ready endpoint")
	if len(service.LoadBalancer) > 0 {
		detail += ", at " + strings.Join(service.LoadBalancer, " ")
	}
	return detail
}

// Cause is a cause's code and sentence.
func Cause(c *events.Cause) string {
	if c == nil {
		return ""
	}
	return safe(string(c.Code) + ": " + c.Summary)
}

func podCounts(c *events.PodCounts) string {
	if c == nil {
		return ""
	}
	var parts string
	for _, count := range []struct {
		n    int
		what string
	}{{c.Pending, "pending"}, {c.Running, "running"}, {c.Terminating, "terminating"}, {c.Succeeded, "succeeded"}, {c.Failed, "failed"}, {c.Stopped, "stopped"}} {
		if count.n > 0 {
			parts += fmt.Sprintf(", %d %s", count.n, count.what)
		}
	}
	return parts
}
