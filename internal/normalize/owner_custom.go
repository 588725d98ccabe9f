package normalize

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/pkg/events"
)

// anyNumber is the retries of an owner that does not count them by the pod.
const anyNumber = 1 << 30

// readCustom reads an owner of any kind that is not built in.
func (c *Core) readCustom(obj *unstructured.Unstructured) workload {
	kind := name(obj.GetKind())
	status := c.cfg.Workloads.Read(obj.GroupVersionKind().GroupKind(), obj.Object)
	w := workload{
		owner: owner{
			Custom: true, Decides: status.Phase != "", Odd: status.Unreadable, Wanted: status.Wanted,
			Retries: choose(status.Retries, anyNumber, 0), Routine: status.AlwaysRetries, OrFailed: status.OrFailed,
		},
		apiVersion: name(obj.GetAPIVersion()), kind: kind,
		unnamed: !status.KindListed, serves: status.Phase == workloads.Serving,
	}
	if status.Phase != workloads.Active && status.Phase != workloads.Serving {
		w.Verdict = events.State(status.Phase)
	}
	if w.Verdict != "" {
		w.At = when(status.At)
	}
	if w.Verdict == events.StateFailed {
		// Some operators put the end of the job's log in their message.
		w.Cause = ownerFailure(kind, name(status.Reason), printed(status.Message))
		w.Cause.At = w.At
		if lines, _ := logscan.CleanLines(strings.Split(status.Message, "\n")); w.Cause.Code == events.CauseUnknown {
			if s := c.cfg.Signatures.Recognize(lines); s != nil {
				w.Cause.Signature, w.Cause.Fault, w.Cause.Advice, w.Cause.Summary = s.Name, s.Fault, s.Advice, sentence("The "+kind+" failed: "+s.Summary)
			}
		}
	}
	return w
}

// noteFallback says once why a task's pods have to decide for it.
func (c *Core) noteFallback(t *task) {
	var why string
	switch o := t.Owner; {
	case o == nil || t.Noticed || t.Dormant:
		return
	case o.Odd:
		why = "has a status that is not understood"
	case o.Custom && o.Gone && t.Tally.current() > 0 && o.Unseen:
		why = "is gone"
	case o.Custom && !o.Decides && t.Task.State.Ended() && o.DeletedAt.IsZero():
		why = "does not say how it ended"
	default:
		return
	}
	t.Noticed = true
	c.notice(t.Namespace, t.Task.TaskRef, why)
}

func (c *Core) notice(namespace string, task events.TaskRef, why string) {
	if c.cfg.Notice != nil {
		c.cfg.Notice(task.Kind + " " + cmp.Or(namespace, "_") + "/" + task.Name + " " + why + "; judging the task by its pods")
	}
}
