package eventjson

import (
	"strconv"

	"github.com/taskwire/taskwire/pkg/events"
)

// Append appends the same bytes as [Plain]. It spells out what a pod's events
// hold, since they are most of the stream and reflection was a fifth of the
// watcher's time. A field that is added to those types must be added here.
func Append(to []byte, e *events.Event) ([]byte, error) {
	w := writer{out: append(to, '{')}
	w.text("specversion", e.SpecVersion)
	w.text("id", e.ID)
	w.text("source", e.Source)
	w.text("type", string(e.Type))
	w.text("subject", e.Subject)
	w.time("time", e.Time)
	w.text("datacontenttype", e.DataContentType)
	w.open("data")
	w.data(&e.Data)
	w.raw("}}")
	return w.out, w.err
}

func (w *writer) open(name string) {
	w.key(name)
	w.raw("{")
}

func (w *writer) data(d *events.Data) {
	w.text("cluster", d.Cluster)
	w.someText("namespace", d.Namespace)
	w.time("observedAt", d.ObservedAt)
	w.key("revision")
	w.out = strconv.AppendUint(w.out, d.Revision, 10)
	w.someFlag("initial", d.Initial)
	w.someFlag("reconstructed", d.Reconstructed)
	if d.Task != nil {
		w.task(d.Task)
	}
	if d.Pod != nil {
		w.pod(d.Pod)
	}
	someObject(w, "node", d.Node)
	someObject(w, "event", d.Event)
	someObject(w, "log", d.Log)
	someObject(w, "service", d.Service)
	someObject(w, "resource", d.Resource)
	someObject(w, "alert", d.Alert)
	someObject(w, "watcher", d.Watcher)
	someObject(w, "cause", d.Cause)
}

func (w *writer) task(t *events.Task) {
	w.open("task")
	w.text("id", t.ID)
	w.someText("apiVersion", t.APIVersion)
	w.text("kind", t.Kind)
	w.text("name", t.Name)
	w.number("attempt", int64(t.Attempt))
	w.someText("user", t.User)
	w.someText("type", t.Type)
	w.someText("externalId", t.ExternalID)
	w.someFlag("longRunning", t.LongRunning)
	w.someText("state", string(t.State))
	someMap(w, "labels", t.Labels, w.quote)
	someMap(w, "annotations", t.Annotations, w.quote)
	someObject(w, "parent", t.Parent)
	someObject(w, "replicas", t.Replicas)
	someObject(w, "pods", t.Pods)
	someObject(w, "firstFailure", t.FirstFailure)
	if len(t.Waits) > 0 {
		someObject(w, "waits", &t.Waits)
	}
	someObject(w, "duplicate", t.Duplicate)
	w.someTime("createdAt", t.CreatedAt)
	w.someTime("startedAt", t.StartedAt)
	w.someTime("finishedAt", t.FinishedAt)
	w.someTime("deletedAt", t.DeletedAt)
	w.raw("}")
}

func (w *writer) pod(p *events.Pod) {
	w.open("pod")
	w.text("uid", p.UID)
	w.text("name", p.Name)
	w.text("state", string(p.State))
	w.someText("node", p.Node)
	w.someOptional("rank", p.Rank)
	w.someText("role", p.Role)
	someMap(w, "labels", p.Labels, w.quote)
	someMap(w, "annotations", p.Annotations, w.quote)
	someMap(w, "requests", p.Requests, w.amount)
	w.someOptional("exitCode", p.ExitCode)
	w.someNumber("restarts", int64(p.Restarts))
	w.someFlag("crashLoop", p.CrashLoop)
	w.someTime("createdAt", p.CreatedAt)
	w.someTime("scheduledAt", p.ScheduledAt)
	w.someTime("startedAt", p.StartedAt)
	w.someTime("terminatingAt", p.TerminatingAt)
	w.someTime("finishedAt", p.FinishedAt)
	w.someTime("deletedAt", p.DeletedAt)
	w.someFlag("timesEstimated", p.TimesEstimated)
	w.someText("phase", p.Phase)
	w.someText("reason", p.Reason)
	w.someText("message", p.Message)
	w.someText("restartPolicy", p.RestartPolicy)
	someObject(w, "unscheduled", p.Unscheduled)
	someObject(w, "disruption", p.Disruption)
	if w.key("containers"); len(p.Containers) == 0 {
		w.plain(p.Containers)
	} else {
		before := "[{"
		for i := range p.Containers {
			w.raw(before)
			w.container(&p.Containers[i])
			before = "},{"
		}
		w.raw("}]")
	}
	w.raw("}")
}

func (w *writer) container(c *events.Container) {
	w.text("name", c.Name)
	w.someText("role", string(c.Role))
	w.someText("image", c.Image)
	w.text("state", string(c.State))
	w.someText("reason", c.Reason)
	w.someText("message", c.Message)
	w.someNumber("memoryLimit", c.MemoryLimit)
	w.someNumber("restarts", int64(c.Restarts))
	w.someTime("startedAt", c.StartedAt)
	if exit := c.Exit; exit != nil {
		w.open("exit")
		w.number("run", int64(exit.Run))
		w.someOptional("code", exit.Code)
		w.someText("reason", exit.Reason)
		w.someText("message", exit.Message)
		w.someTime("startedAt", exit.StartedAt)
		w.someTime("finishedAt", exit.FinishedAt)
		w.someFlag("interrupted", exit.Interrupted)
		w.raw("}")
	}
}
