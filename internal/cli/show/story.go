package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// These keep a story to a screenful; -o json has everything.
const (
	maxLastLines = 10
	maxLineBytes = 200
	maxWaits     = 3
)

var faults = map[events.Fault]string{
	events.FaultUser:           "looks like the user's: the task's own code or settings",
	events.FaultInfrastructure: "looks like the infrastructure's, not the task's",
}

// Story writes the answer to "why".
func (s Style) Story(w io.Writer, story *explain.Explanation) error {
	var out strings.Builder
	// part writes lines that are safe already, under one label.
	part := func(label string, lines ...string) {
		for _, line := range lines {
			if line != "" {
				fmt.Fprintf(&out, "%s %s\n", s.paint(dim, fmt.Sprintf("%-14s", label)), line)
				label = ""
			}
		}
	}
	out.WriteString(s.headline(story) + "\n\n")
	if cause := story.Cause; cause != nil {
		part("Cause", s.paint(bold, safe(story.Summary))+" ("+safe(string(cause.Code))+")")
		part("Fault", cmp.Or(faults[cause.Fault], "unknown"))
	} else {
		part("Summary", s.paint(bold, safe(story.Summary)))
	}
	if pod := story.Pod; pod != nil {
		label := "Pod"
		if pod.First {
			label = "First to fail"
		}
		part(label, culprit(pod))
		if pod.Cause != nil && pod.Cause.Summary != story.Summary {
			part("", Cause(pod.Cause))
		}
		part("Last lines", s.lastLines(pod)...)
	}
	part("Then", followed(story)...)
	part("Node trouble", nodeTrouble(story)...)
	part("Waited", each(story.Waits[:min(len(story.Waits), maxWaits)], func(w explain.Wait) string { return w.Summary })...)
	if d := story.Duplicate; d != nil {
		part("Duplicate", fmt.Sprintf("the run scheduled for %s has been started %d times", clock(d.ScheduledAt), d.Runs))
	}
	part("Pods", podSummary(story))
	part("Try", each(story.Advice, func(words string) string { return words })...)
	part("Task id", safe(story.Task.ID))
	_, err := io.WriteString(w, out.String())
	return err
}

// each makes one safe line of every item.
func each[T any](items []T, line func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = safe(line(item))
	}
	return lines
}

func (s Style) headline(story *explain.Explanation) string {
	t := &story.Task
	name := strings.TrimPrefix(t.Namespace+"/"+t.Name, "/")
	if t.Cluster != "default" {
		name = t.Cluster + ":" + name
	}
	var facts []string
	switch {
	case t.State.Ended() && !t.FinishedAt.IsZero() && !t.StartedAt.IsZero():
		facts = append(facts, "at "+clock(t.FinishedAt), "after "+explain.Span(t.FinishedAt.Sub(t.StartedAt)))
	case t.State.Ended() && !t.FinishedAt.IsZero():
		facts = append(facts, "at "+clock(t.FinishedAt))
	case t.State == events.StateRunning && !t.StartedAt.IsZero():
		facts = append(facts, "since "+clock(t.StartedAt))
	case !t.CreatedAt.IsZero():
		facts = append(facts, "created "+clock(t.CreatedAt))
	}
	if t.Attempt > 1 {
		facts = append(facts, fmt.Sprint("attempt ", t.Attempt))
	}
	if t.User != "" {
		facts = append(facts, "user "+t.User)
	}
	if !t.DeletedAt.IsZero() {
		facts = append(facts, "since deleted")
	}
	line := s.paint(bold, safe(t.Kind+" "+name)) + ": " + s.paint(colourOf(string(t.State)), safe(string(t.State)))
	if len(facts) > 0 {
		line += " (" + safe(strings.Join(facts, ", ")) + ")"
	}
	return line
}

func culprit(pod *explain.FocusPod) string {
	facts := []string{pod.Name}
	if pod.Rank != nil {
		facts = append(facts, fmt.Sprintf("%s rank %d", pod.Role, *pod.Rank))
	}
	if pod.Node != "" {
		facts = append(facts, "on node "+pod.Node)
	}
	if !pod.At.IsZero() {
		facts = append(facts, "at "+clock(pod.At))
	}
	if pod.Restarts > 0 {
		facts = append(facts, explain.Count(pod.Restarts, "restart"))
	}
	return strings.Join(each(facts, strings.TrimSpace), ", ")
}

// lastLines sets each behind a bar, so that a log cannot pass for our own words.
func (s Style) lastLines(pod *explain.FocusPod) []string {
	if len(pod.LastLines) == 0 {
		return nil
	}
	shown := pod.LastLines[max(len(pod.LastLines)-maxLastLines, 0):]
	if sign := pod.Signature; sign != nil && sign.Line != "" && !slices.ContainsFunc(shown, func(line string) bool { return strings.Contains(line, sign.Line) }) {
		shown = append([]string{sign.Line, "…"}, shown[min(len(shown), 2):]...)
	}
	lines := []string{safe(fmt.Sprintf("from the %s of container %s", pod.LinesFrom, pod.Container))}
	for _, line := range shown {
		// The bar goes through too, which keeps a traceback's indentation.
		lines = append(lines, text.Line("| "+strings.ReplaceAll(line, "\t", "    "), maxLineBytes))
	}
	return lines
}

func followed(story *explain.Explanation) []string {
	lines := each(story.Followed, func(g explain.Group) string { return g.Summary })
	if story.PodsOmitted > 0 {
		lines = append(lines, "not counting "+explain.Count(story.PodsOmitted, "more pod"))
	}
	return lines
}

func nodeTrouble(story *explain.Explanation) []string {
	lines := each(story.Nodes, func(n explain.NodeTrouble) string { return n.Name + ", at " + clock(n.At) + ": " + n.Cause.Summary })
	if story.NodesOmitted > 0 {
		lines = append(lines, "and "+explain.Count(story.NodesOmitted, "more node"))
	}
	return lines
}

func podSummary(story *explain.Explanation) string {
	t := &story.Task
	if t.PodCounts == nil {
		return ""
	}
	line := cmp.Or(strings.TrimPrefix(podCounts(t.PodCounts), ", "), "none")
	if t.PodCounts.Restarts > 0 {
		line += ", " + explain.Count(t.PodCounts.Restarts, "restart")
	}
	if r := t.Replicas; r != nil && r.Wanted != nil && !t.State.Ended() {
		line += fmt.Sprintf(" (%d of %d wanted)", r.Current, *r.Wanted)
	}
	return line
}
