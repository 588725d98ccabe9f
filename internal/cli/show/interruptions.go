package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
)

// These limits keep an explanation to one screen, however often the task was interrupted.
const (
	maxInterruptionLines  = 10
	maxInterruptionCauses = 4
)

// Interruption writes the page that `taskwire why --interruption` prints.
func (s Style) Interruption(w io.Writer, explanation *explain.InterruptionExplanation) error {
	task := &explanation.Task
	p := &page{style: s}
	fmt.Fprintf(&p.text, "%s: interruption %d of %d (at %s, %s)\n\n",
		s.taskTitle(task), explanation.Number, task.InterruptionCount,
		formatTime(explanation.At), formatDowntime(&explanation.Interruption))

	p.addCause(causeOf(&explanation.Interruption))
	if pod := explanation.Pod; pod != nil {
		p.addSection(focusPodLabel(pod), focusPodLine(pod))
		p.addSection("Last lines", logLines(pod)...)
	}
	p.addSection("Resumed", formatTime(explanation.ResumedAt))
	p.addSection("Note", sanitizeAll(explanation.Notes)...)
	p.addSection("Task id", sanitize(task.ID))

	_, err := io.WriteString(w, p.text.String())
	return err
}

// interruptionLines returns a line that counts a task's interruptions by cause, and one for each of the latest few.
func interruptionLines(explanation *explain.Explanation) []string {
	listed := explanation.Interruptions
	if len(listed) == 0 {
		return nil
	}
	count := fmt.Sprint(len(listed), " in all")
	if total := explanation.Task.InterruptionCount; total > len(listed) {
		count = fmt.Sprintf("%d, and of the latest %d", total, len(listed))
	}

	lines := []string{count + ": " + countByCause(listed) + " (--interruption N shows one)"}
	earlier := max(len(listed)-maxInterruptionLines, 0)
	if earlier > 0 {
		lines = append(lines, fmt.Sprintf("… %d earlier (-o yaml lists them)", earlier))
	}
	return append(lines, interruptionTable(listed[earlier:])...)
}

// countByCause returns a phrase like "7 preempted, 2 node_lost", with the most common causes first.
func countByCause(interruptions []api.Interruption) string {
	var names []string
	counts := map[string]int{}
	for i := range interruptions {
		name := nameOf(causeOf(&interruptions[i]))
		if counts[name] == 0 {
			names = append(names, name)
		}
		counts[name]++
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })

	var phrases []string
	others := len(interruptions)
	for _, name := range names[:min(len(names), maxInterruptionCauses)] {
		phrases = append(phrases, fmt.Sprintf("%d %s", counts[name], name))
		others -= counts[name]
	}
	if others > 0 {
		phrases = append(phrases, fmt.Sprintf("and %d of other causes", others))
	}
	return strings.Join(phrases, ", ")
}

// interruptionTable returns aligned lines like this one:
//
//	#2   2026-12-25 03:12:00   node_lost   rank 0, on node gpu-17, down for 2 min 46 s
func interruptionTable(interruptions []api.Interruption) []string {
	var aligned strings.Builder
	table := NewTabWriter(&aligned)
	for i := range interruptions {
		interruption := &interruptions[i]
		cause := causeOf(interruption)
		details := append(placeOf(cause), formatDowntime(interruption))
		fmt.Fprintf(table, "#%d\t%s\t%s\t%s\n", interruption.Number, formatTime(interruption.At),
			nameOf(cause), strings.Join(sanitizeAll(details), ", "))
	}
	_ = table.Flush() // Writing to a strings.Builder cannot fail.
	return strings.Split(strings.TrimSpace(aligned.String()), "\n")
}

func nameOf(cause *events.Cause) string {
	return sanitize(vocabulary.CauseName(cause.Code, cause.Signature))
}

// placeOf returns the phrases that say where a cause struck. A queue's eviction has none.
func placeOf(cause *events.Cause) []string {
	if cause.PodIsExample() {
		return []string{"no pod is blamed"}
	}

	var phrases []string
	switch {
	case cause.Rank != nil:
		phrases = append(phrases, fmt.Sprint("rank ", *cause.Rank))
	case cause.Pod != "":
		phrases = append(phrases, cause.Pod)
	}
	if cause.Node != "" {
		phrases = append(phrases, "on node "+cause.Node)
	}
	return phrases
}

func formatDowntime(interruption *api.Interruption) string {
	if interruption.ResumedAt.IsZero() {
		return "not resumed"
	}
	return "down for " + explain.FormatDuration(interruption.ResumedAt.Sub(interruption.At))
}

// causeOf never returns nil, although another publisher's interruption may have no cause.
func causeOf(interruption *api.Interruption) *events.Cause {
	return cmp.Or(interruption.Cause, &events.Cause{Code: events.CauseUnknown})
}
