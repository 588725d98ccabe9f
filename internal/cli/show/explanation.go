package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// These limits keep an explanation to one screen. With -o json, nothing is left out.
const (
	maxLogLines     = 10
	maxErrorLines   = 5
	maxLogLineBytes = 200
	maxWaits        = 3
)

// labelWidth is the width of the column of labels at the left of an explanation.
const labelWidth = 14

var faultDescriptions = map[events.Fault]string{
	events.FaultUser:           "looks like the user's: the task's own code or settings",
	events.FaultInfrastructure: "looks like the infrastructure's, not the task's",
}

// Explanation writes the page that `taskwire why` prints: a headline, and then a labelled section for each part of
// the explanation that has something to say.
func (s Style) Explanation(w io.Writer, explanation *explain.Explanation) error {
	p := &page{style: s}
	p.text.WriteString(s.headline(&explanation.Task) + "\n\n")

	p.addSummary(explanation)
	p.addFocusPod(explanation)
	p.addSection("Then", otherPodLines(explanation)...)
	p.addSection("Node trouble", nodeTroubleLines(explanation)...)
	p.addSection("Interruptions", interruptionLines(explanation)...)
	p.addSection("Waited", waitLines(explanation.Waits)...)
	p.addSection("Duplicate", duplicateLine(explanation.Duplicate))
	p.addSection("Pods", podCountsLine(&explanation.Task))
	p.addSection("Note", sanitizeAll(explanation.Notes)...)
	p.addSection("Try", sanitizeAll(explanation.Advice)...)
	p.addSection("Task id", sanitize(explanation.Task.ID))

	_, err := io.WriteString(w, p.text.String())
	return err
}

// page collects the text of an explanation.
type page struct {
	style Style
	text  strings.Builder
}

// addSection adds lines that are already sanitized, with the label beside the first. It skips empty lines, so a
// section with nothing to say does not appear.
func (p *page) addSection(label string, lines ...string) {
	for _, line := range lines {
		if line == "" {
			continue
		}
		paddedLabel := fmt.Sprintf("%-*s", labelWidth, label)
		fmt.Fprintf(&p.text, "%s %s\n", p.style.paint(dim, paddedLabel), line)
		label = ""
	}
}

func (p *page) addSummary(explanation *explain.Explanation) {
	if explanation.Cause == nil {
		p.addSection("Summary", p.style.paint(bold, sanitize(explanation.Summary)))
		return
	}
	p.addCause(explanation.Cause)
}

func (p *page) addCause(cause *events.Cause) {
	summary := p.style.paint(bold, sanitize(cause.Summary))
	p.addSection("Cause", summary+" ("+sanitize(string(cause.Code))+")")
	p.addSection("Fault", cmp.Or(faultDescriptions[cause.Fault], "unknown"))
}

func (p *page) addFocusPod(explanation *explain.Explanation) {
	pod := explanation.Pod
	if pod == nil {
		return
	}
	p.addSection(focusPodLabel(pod), focusPodLine(pod))

	if pod.Cause != nil && pod.Cause.Summary != explanation.Summary {
		p.addSection("", formatCause(pod.Cause))
	}
	p.addSection("Last lines", logLines(pod)...)
}

// headline returns a line like "Job ml/train: failed (at 2026-12-25 03:12:00, after 5 min, user ann)".
func (s Style) headline(task *api.Task) string {
	state := string(task.State)
	line := s.taskTitle(task) + ": " + s.paint(colourOf(state), sanitize(state))

	details := timingDetails(task)
	if task.Attempt > 1 {
		details = append(details, fmt.Sprint("attempt ", task.Attempt))
	}
	if task.User != "" {
		details = append(details, "user "+task.User)
	}
	if !task.DeletedAt.IsZero() {
		details = append(details, "since deleted")
	}
	if len(details) == 0 {
		return line
	}
	return line + " (" + sanitize(strings.Join(details, ", ")) + ")"
}

// taskTitle returns a text like "Job ml/train".
func (s Style) taskTitle(task *api.Task) string {
	name := withCluster(task.Cluster, namespacedName(task.Namespace, task.Name))
	return s.paint(bold, sanitize(task.Kind+" "+name))
}

// timingDetails says when a task ended, or else since when it has run, or else when it was created.
func timingDetails(task *api.Task) []string {
	started := !task.StartedAt.IsZero()
	finished := task.State.Ended() && !task.FinishedAt.IsZero()
	switch {
	case finished && started:
		runTime := task.FinishedAt.Sub(task.StartedAt)
		return []string{"at " + formatTime(task.FinishedAt), "after " + explain.FormatDuration(runTime)}
	case finished:
		return []string{"at " + formatTime(task.FinishedAt)}
	case started && task.State == events.StateRunning:
		return []string{"since " + formatTime(task.StartedAt)}
	case !task.CreatedAt.IsZero():
		return []string{"created " + formatTime(task.CreatedAt)}
	}
	return nil
}

var labelByPart = map[string]string{
	explain.PartCulprit: "Culprit",
	explain.PartVictim:  "A victim",
	explain.PartExample: "For example",
}

func focusPodLabel(pod *explain.FocusPod) string {
	if pod.First {
		return "First to fail"
	}
	return cmp.Or(labelByPart[pod.Part], "Pod")
}

// focusPodLine returns a line like "llm-17, worker rank 17, on node gpu-17, at 2026-12-25 03:12:00".
func focusPodLine(pod *explain.FocusPod) string {
	details := []string{pod.Name}
	if pod.Rank != nil {
		details = append(details, fmt.Sprintf("%s rank %d", pod.Role, *pod.Rank))
	}
	if pod.Node != "" {
		details = append(details, "on node "+pod.Node)
	}
	if !pod.At.IsZero() && pod.Part == "" { // With a part, the time may be that of another pod's failure.
		details = append(details, "at "+formatTime(pod.At))
	}
	if pod.Restarts > 0 {
		details = append(details, explain.FormatCount(pod.Restarts, "restart"))
	}

	for i, detail := range details {
		details[i] = sanitize(strings.TrimSpace(detail)) // A rank with no role starts with a space.
	}
	return strings.Join(details, ", ")
}

// logLines returns the pod's last log lines, after one that says where they are from. Each starts with a bar, so that
// a log cannot pass for Taskwire's own output.
func logLines(pod *explain.FocusPod) []string {
	if len(pod.LastLines) == 0 {
		return nil
	}
	lines := []string{sanitize(fmt.Sprintf("from the %s of container %s", pod.LinesFrom, pod.Container))}
	for _, line := range chooseLogLines(pod.LastLines, pod.Signature) {
		// text.Line trims leading spaces. Adding the bar first keeps a traceback's indentation.
		withBar := "| " + strings.ReplaceAll(line, "\t", "    ")
		lines = append(lines, text.Line(withBar, maxLogLineBytes))
	}
	return lines
}

// chooseLogLines returns the last few lines. If the error is not among them, the lines that end with it and an ellipsis
// take the place of the first ones.
func chooseLogLines(lines []string, signature *events.Signature) []string {
	tail := lastLines(lines, maxLogLines)
	if signature == nil || signature.Line == "" {
		return tail
	}
	isError := func(line string) bool { return strings.Contains(line, signature.Line) }
	if slices.ContainsFunc(tail, isError) {
		return tail
	}

	head := []string{signature.Line}
	if index := slices.IndexFunc(lines, isError); index >= 0 {
		head = lastLines(lines[:index+1], maxErrorLines)
	}
	return slices.Concat(head, []string{"…"}, lastLines(tail, maxLogLines-len(head)-1))
}

func lastLines(lines []string, count int) []string { return lines[max(len(lines)-count, 0):] }

func otherPodLines(explanation *explain.Explanation) []string {
	var lines []string
	for _, group := range explanation.Followed {
		lines = append(lines, sanitize(group.Summary))
	}
	if explanation.PodsOmitted > 0 {
		lines = append(lines, "not counting "+explain.FormatCount(explanation.PodsOmitted, "more pod"))
	}
	return lines
}

func nodeTroubleLines(explanation *explain.Explanation) []string {
	var lines []string
	for _, node := range explanation.Nodes {
		lines = append(lines, sanitize(node.Name+", at "+formatTime(node.At)+": "+node.Cause.Summary))
	}
	if explanation.NodesOmitted > 0 {
		lines = append(lines, "and "+explain.FormatCount(explanation.NodesOmitted, "more node"))
	}
	return lines
}

func waitLines(waits []explain.Wait) []string {
	var lines []string
	for _, wait := range waits[:min(len(waits), maxWaits)] {
		lines = append(lines, sanitize(wait.Summary))
	}
	return lines
}

func duplicateLine(duplicate *events.Duplicate) string {
	if duplicate == nil {
		return ""
	}
	scheduledAt := formatTime(duplicate.ScheduledAt)
	return fmt.Sprintf("the run scheduled for %s has been started %d times", scheduledAt, duplicate.Runs)
}

// podCountsLine returns a line like "1 pending, 3 running, 2 restarts (3 of 4 wanted)".
func podCountsLine(task *api.Task) string {
	if task.PodCounts == nil {
		return ""
	}
	line := cmp.Or(strings.Join(formatPodCounts(task.PodCounts), ", "), "none")
	if task.PodCounts.Restarts > 0 {
		line += ", " + explain.FormatCount(task.PodCounts.Restarts, "restart")
	}
	if task.InterruptionCount > 0 {
		line += ", over all runs"
	}
	replicas := task.Replicas
	if replicas != nil && replicas.Wanted != nil && !task.State.Ended() {
		line += fmt.Sprintf(" (%d of %d wanted)", replicas.Current, *replicas.Wanted)
	}
	return line
}

func sanitizeAll(lines []string) []string {
	sanitized := make([]string, len(lines))
	for i, line := range lines {
		sanitized[i] = sanitize(line)
	}
	return sanitized
}
