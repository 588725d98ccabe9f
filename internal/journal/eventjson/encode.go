// Package eventjson encodes and decodes events faster than encoding/json, with the same
// results. Its tests compare the two on random events.
//
// encode.go lists the fields of an event, and is the file to change when one is added.
// writer.go holds the JSON syntax.
package eventjson

import (
	"bytes"
	"encoding/json"

	"github.com/taskwire/taskwire/pkg/events"
)

// AppendValue appends any value as encoding/json writes it, but without HTML escapes, which
// can make a text six times its size.
func AppendValue(buf []byte, value any) ([]byte, error) {
	out := bytes.NewBuffer(buf)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Append appends an event, giving the same bytes as [AppendValue].
//
// Pod events are most of the stream, and encoding them by reflection takes a fifth of the
// watcher's time. So Append writes their fields one by one, and leaves only the rarer parts
// to AppendValue. BenchmarkAppend shows a pod's event written about four times as fast, and
// with no allocation where encoding/json makes 30.
//
// A field that is added to Event, Data, Task, Pod, Container or Exit must be added here too,
// in the same order as in its struct. The tests fail until it is.
func Append(buf []byte, e *events.Event) ([]byte, error) {
	w := writer{buf: buf}
	w.raw("{")
	w.string("specversion", e.SpecVersion)
	w.string("id", e.ID)
	w.string("source", e.Source)
	w.string("type", string(e.Type))
	w.string("subject", e.Subject)
	w.time("time", e.Time)
	w.string("datacontenttype", e.DataContentType)
	w.data(&e.Data)
	w.endObject()
	return w.buf, w.err
}

// AppendPod appends a pod, giving the same bytes as [AppendValue].
func AppendPod(buf []byte, p *events.Pod) ([]byte, error) {
	w := writer{buf: buf}
	w.pod(p)
	return w.buf, w.err
}

func (w *writer) data(d *events.Data) {
	w.beginObject("data")
	w.string("cluster", d.Cluster)
	w.optionalString("namespace", d.Namespace)
	w.time("observedAt", d.ObservedAt)
	w.uint("revision", d.Revision)
	w.optionalBool("initial", d.Initial)
	w.optionalBool("reconstructed", d.Reconstructed)
	w.optionalBool("trimmed", d.Trimmed)
	if d.Task != nil {
		w.task(d.Task)
	}
	if d.Pod != nil {
		w.key("pod")
		w.pod(d.Pod)
	}
	optionalValue(w, "node", d.Node)
	optionalValue(w, "event", d.Event)
	optionalValue(w, "log", d.Log)
	optionalValue(w, "service", d.Service)
	optionalValue(w, "resource", d.Resource)
	optionalValue(w, "alert", d.Alert)
	optionalValue(w, "watcher", d.Watcher)
	optionalValue(w, "cause", d.Cause)
	optionalValue(w, "interruption", d.Interruption)
	w.endObject()
}

func (w *writer) task(t *events.Task) {
	w.beginObject("task")
	w.string("id", t.ID)
	w.optionalString("apiVersion", t.APIVersion)
	w.string("kind", t.Kind)
	w.string("name", t.Name)
	w.int("attempt", int64(t.Attempt))
	w.optionalString("user", t.User)
	w.optionalString("type", t.Type)
	w.optionalString("externalId", t.ExternalID)
	w.optionalBool("longRunning", t.LongRunning)
	w.optionalString("state", string(t.State))
	optionalMap(w, "labels", t.Labels, w.stringValue)
	optionalMap(w, "annotations", t.Annotations, w.stringValue)
	optionalValue(w, "parent", t.Parent)
	optionalValue(w, "replicas", t.Replicas)
	optionalValue(w, "pods", t.Pods)
	optionalValue(w, "firstFailure", t.FirstFailure)
	w.optionalInt("interruptionCount", int64(t.InterruptionCount))
	w.optionalBool("readingLogs", t.ReadingLogs)
	if len(t.Waits) > 0 {
		optionalValue(w, "waits", &t.Waits)
	}
	optionalValue(w, "duplicate", t.Duplicate)
	w.optionalTime("createdAt", t.CreatedAt)
	w.optionalTime("startedAt", t.StartedAt)
	w.optionalTime("finishedAt", t.FinishedAt)
	w.optionalTime("deletedAt", t.DeletedAt)
	w.endObject()
}

func (w *writer) pod(p *events.Pod) {
	w.raw("{")
	w.string("uid", p.UID)
	w.string("name", p.Name)
	w.string("state", string(p.State))
	w.optionalString("node", p.Node)
	w.optionalIntPointer("rank", p.Rank)
	w.optionalString("role", p.Role)
	optionalMap(w, "labels", p.Labels, w.stringValue)
	optionalMap(w, "annotations", p.Annotations, w.stringValue)
	optionalMap(w, "requests", p.Requests, w.floatValue)
	w.accelerators(p.Accelerators)
	w.optionalInt("memoryLimit", p.MemoryLimit)
	w.optionalIntPointer("exitCode", p.ExitCode)
	w.optionalInt("restarts", int64(p.Restarts))
	w.optionalBool("crashLoop", p.CrashLoop)
	w.optionalTime("createdAt", p.CreatedAt)
	w.optionalTime("scheduledAt", p.ScheduledAt)
	w.optionalTime("startedAt", p.StartedAt)
	w.optionalTime("terminatingAt", p.TerminatingAt)
	w.optionalTime("finishedAt", p.FinishedAt)
	w.optionalTime("deletedAt", p.DeletedAt)
	w.optionalBool("timesEstimated", p.TimesEstimated)
	w.optionalString("phase", p.Phase)
	w.optionalString("reason", p.Reason)
	w.optionalString("message", p.Message)
	w.optionalString("restartPolicy", p.RestartPolicy)
	optionalValue(w, "unscheduled", p.Unscheduled)
	optionalValue(w, "disruption", p.Disruption)
	w.containers(p.Containers)
	w.optionalInt("omittedContainers", int64(p.OmittedContainers))
	w.endObject()
}

func (w *writer) accelerators(accelerators []events.PodAccelerator) {
	if len(accelerators) == 0 {
		return
	}

	w.key("accelerators")
	w.raw("[")
	for i, held := range accelerators {
		if i > 0 {
			w.raw(",")
		}
		w.raw("{")
		w.string("resource", held.Resource)
		w.key("devices")
		w.floatValue(held.Devices)
		w.optionalString("model", held.Model)
		w.endObject()
	}
	w.raw("]")
}

func (w *writer) containers(containers []events.Container) {
	w.key("containers")
	if len(containers) == 0 {
		w.anyValue(containers) // A nil slice is written as null, and an empty one as [].
		return
	}

	w.raw("[")
	for i := range containers {
		if i > 0 {
			w.raw(",")
		}
		w.container(&containers[i])
	}
	w.raw("]")
}

func (w *writer) container(c *events.Container) {
	w.raw("{")
	w.string("name", c.Name)
	w.optionalString("role", string(c.Role))
	w.optionalString("image", c.Image)
	w.string("state", string(c.State))
	w.optionalString("reason", c.Reason)
	w.optionalString("message", c.Message)
	w.optionalBool("actsAsSidecar", c.ActsAsSidecar)
	w.optionalString("restartPolicy", c.RestartPolicy)
	w.optionalInt("memoryLimit", c.MemoryLimit)
	w.optionalInt("restarts", int64(c.Restarts))
	w.optionalTime("startedAt", c.StartedAt)
	if c.Exit != nil {
		w.exit(c.Exit)
	}
	w.endObject()
}

func (w *writer) exit(e *events.Exit) {
	w.beginObject("exit")
	w.int("run", int64(e.Run))
	w.optionalIntPointer("code", e.Code)
	w.optionalString("reason", e.Reason)
	w.optionalString("message", e.Message)
	w.optionalTime("startedAt", e.StartedAt)
	w.optionalTime("finishedAt", e.FinishedAt)
	w.optionalBool("interrupted", e.Interrupted)
	w.optionalString("restartAction", e.RestartAction)
	w.endObject()
}
