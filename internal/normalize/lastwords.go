package normalize

import (
	"strconv"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/pkg/events"
)

// signatureClue is the code of the clue that a container's last lines give.
const signatureClue events.CauseCode = "signature"

// FailedExit is a container instance whose last lines are worth having.
type FailedExit struct {
	Namespace, Pod, PodUID, Container, TaskID string
	Exit                                      events.Exit
	// Restarted says that another instance has started since.
	Restarted bool
	// Root says that it is the first failure of its task.
	Root bool
}

// FailedExits returns those that the last step found. Each is found once.
func (c *Core) FailedExits() []FailedExit { return c.badExits }

// noteBadExits runs after the pod's task has been judged.
func (c *Core) noteBadExits(p, old *pod) {
	if c.origin.Initial || p.Cause == nil {
		return
	}
	first := c.tasks.Get(p.Task.ID).Task.FirstFailure
	for _, container := range p.Pod.Containers {
		exit := container.Exit
		if exit == nil || exit.Code == nil || exit.Interrupted && container.Role != "" || exit.StartedAt.IsZero() && exit.Reason == "StartError" {
			continue
		}
		if old != nil && same(containerNamed(old.Pod, container.Name).Exit, exit) || *exit.Code == 0 && p.Cause.Container != container.Name {
			continue
		}
		c.badExits = append(c.badExits, FailedExit{
			Namespace: p.Namespace, Pod: p.Pod.Name, PodUID: p.Pod.UID, Container: container.Name, TaskID: p.Task.ID, Exit: *exit,
			Restarted: container.Restarts >= exit.Run, Root: first != nil && first.UID == p.Pod.UID,
		})
	}
}

// ObserveLog publishes an instance's last lines, and lets its pod's cause learn
// from them. It says that there were earlier lines if truncated is set.
func (c *Core) ObserveLog(of FailedExit, raw []string, truncated bool, now time.Time) []record.Record {
	return c.step(now, Origin{}, "", func() {
		p := c.pods.Get(of.PodUID)
		lines, cut := logscan.CleanLines(raw)
		if p == nil || strings.Join(lines, "") == "" {
			return
		}
		c.trigger = p.RV
		log := &events.Log{
			Name: of.Pod, PodUID: of.PodUID, Container: of.Container, Run: of.Exit.Run,
			Lines: lines, Truncated: truncated || cut, Signature: c.cfg.Signatures.Recognize(lines),
		}
		data := events.Data{Namespace: of.Namespace, Revision: uint64(of.Exit.Run), Task: p.Task, Log: log}
		c.stamp(&data)
		e := events.New(record.ID(c.cfg.Cluster, of.PodUID, of.Container, strconv.Itoa(log.Run), string(events.LogCaptured)), events.LogCaptured, of.Exit.FinishedAt, data)
		if log.Signature == nil {
			c.out = append(c.out, record.Record{Event: &e})
			return
		}
		known := new(*log.Signature)
		known.Line = "" // The line itself stays with those who may read logs.
		found := c.clues[of.PodUID].with(of.PodUID, clue{Code: signatureClue, Container: of.Container, Run: log.Run, Signature: known}, c.now)
		c.write(&e, note{Clues: found})
		c.putClues(found)
		c.rejudge(p)
	})
}

// signature is the known killer that an exit's log or termination message shows.
func (e evidence) signature(c *events.Container) *events.Signature {
	if found := e.clues.find(signatureClue, c.Name); found != nil && found.Run == c.Exit.Run {
		return found.Signature
	}
	if c.Exit.Message == "" {
		return nil
	}
	return e.cfg.Signatures.Recognize(strings.Split(c.Exit.Message, "\n"))
}

// sign adds what the last words showed to an exit's cause.
func (e evidence) sign(cause *events.Cause, c *events.Container) *events.Cause {
	if s := e.signature(c); s != nil {
		cause.Signature, cause.Fault, cause.Advice = s.Name, s.Fault, s.Advice
		cause.Summary = sentence(strings.TrimSuffix(cause.Summary, ".") + ": " + s.Summary)
	}
	return cause
}
