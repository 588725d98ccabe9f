package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
)

// These limits keep a node's history short. With -o json, nothing is left out.
const (
	maxHistoryLines = 15
	maxHurtTasks    = 5
	maxNodeTasks    = 5
)

// NodeHistory writes the page that `taskwire why node/NAME` prints.
func (s Style) NodeHistory(w io.Writer, history *api.NodeHistory) error {
	p := &page{style: s}
	p.text.WriteString(s.nodeHeadline(history) + "\n\n")

	p.addSection("Health", s.paint(bold, sanitize(history.Health.Summary)))
	p.addSection("Cause", formatCause(history.Cause))
	p.addSection("Last repair", repairLine(history.Health.Repair))
	p.addSection("Open alert", nodeAlertLines(history.Alerts)...)
	p.addSection("Repair list", suspectLine(history.Suspect))
	p.addSection("History", "since "+formatTime(history.Since))
	p.addSection("", historyLines(history)...)
	p.addSection("Hurt", hurtTaskLines(history.Incidents)...)
	p.addSection("Ran", nodeTaskLines(history)...)
	if history.Partial {
		p.addSection("Note", "Your token is for some namespaces: what the node did to other tasks is left out.")
	}
	if history.Stale {
		p.addSection("Note", "The watcher of its cluster is silent, so this may be out of date.")
	}

	_, err := io.WriteString(w, p.text.String())
	return err
}

// nodeHeadline returns a line like "Node gpu-17: ready (8 H100, group train, zone a)".
func (s Style) nodeHeadline(history *api.NodeHistory) string {
	title := s.paint(bold, sanitize("Node "+withCluster(history.Cluster, history.Name)))
	line := title + ": " + s.paint(colourOf(history.State), sanitize(history.State))
	node := history.Node
	if node == nil {
		return line
	}

	var details []string
	for _, accelerator := range node.Accelerators {
		devices := cmp.Or(accelerator.Devices, float64(accelerator.Count)) // An older watcher gives only the count.
		details = append(details, fmt.Sprint(inTenths(devices), " ", cmp.Or(accelerator.Model, accelerator.Resource)))
	}
	if node.Group != "" {
		details = append(details, "group "+node.Group)
	}
	if node.Zone != "" {
		details = append(details, "zone "+node.Zone)
	}
	if len(details) == 0 {
		return line
	}
	return line + " (" + sanitize(strings.Join(details, ", ")) + ")"
}

func repairLine(repair *api.NodeRepair) string {
	if repair == nil {
		return ""
	}
	return sanitize(repair.How) + " at " + formatTime(repair.At)
}

func nodeAlertLines(alerts []api.Alert) []string {
	var lines []string
	for _, alert := range alerts {
		line := fmt.Sprintf("%s (%s, since %s)", alert.Title, alert.Rule, formatTime(alert.OpenedAt))
		lines = append(lines, sanitize(line))
	}
	return lines
}

func suspectLine(suspect *api.Suspect) string {
	if suspect == nil {
		return "not listed"
	}
	if suspect.LostGPUHours == 0 {
		return sanitize(suspect.Summary)
	}
	return sanitize(fmt.Sprintf("%s That cost %.1f GPU-hours.", suspect.Summary, suspect.LostGPUHours))
}

// historyEntry is a state, a condition or an incident.
type historyEntry struct {
	at            time.Time
	what, details string
}

// historyLines returns the latest of a node's states, conditions and incidents in one table, oldest first.
func historyLines(history *api.NodeHistory) []string {
	var entries []historyEntry
	for _, state := range history.States {
		entries = append(entries, historyEntry{state.From, state.State, lasted(state.Period, state.Summary)})
	}
	for _, condition := range history.Conditions {
		details := lasted(condition.Period, condition.Summary)
		entries = append(entries, historyEntry{condition.From, condition.Type, details})
	}
	for _, incident := range history.Incidents {
		entries = append(entries, historyEntry{incident.At, "incident", incident.Summary})
	}
	slices.SortStableFunc(entries, func(a, b historyEntry) int { return a.at.Compare(b.at) })

	var rows [][]string
	omitted := max(len(entries)-maxHistoryLines, 0)
	for _, entry := range entries[omitted:] {
		rows = append(rows, []string{formatTime(entry.at), entry.what, entry.details})
	}
	if omitted == 0 {
		return alignedLines(rows)
	}
	return append([]string{fmt.Sprintf("%d earlier (-o json has them)", omitted)}, alignedLines(rows)...)
}

// lasted returns a text like "for 5 min: The disk is full". summary may be empty.
func lasted(period api.Period, summary string) string {
	length := "until now"
	if !period.Until.IsZero() {
		length = "for " + explain.FormatDuration(period.Until.Sub(period.From))
	}
	return strings.TrimSuffix(length+": "+summary, ": ")
}

// hurtTaskLines names each task that the incidents hurt, with the time of the latest that did.
func hurtTaskLines(latestFirst []api.NodeIncident) []string {
	var rows [][]string
	seen := map[string]bool{}
	for _, incident := range latestFirst {
		for _, task := range incident.Tasks {
			if !seen[task.ID] {
				seen[task.ID] = true
				name := namespacedName(task.Namespace, task.Name)
				rows = append(rows, []string{formatTime(incident.At), name, task.ID})
			}
		}
	}
	if len(rows) <= maxHurtTasks {
		return alignedLines(rows)
	}
	return append(alignedLines(rows[:maxHurtTasks]), "and "+explain.FormatCount(len(rows)-maxHurtTasks, "more task"))
}

// nodeTaskLines names the latest tasks that had pods on the node.
func nodeTaskLines(history *api.NodeHistory) []string {
	var rows [][]string
	for _, task := range history.Tasks[:min(len(history.Tasks), maxNodeTasks)] {
		name := namespacedName(task.Namespace, task.Name)
		rows = append(rows, []string{formatTime(task.From), name, string(task.State), lasted(task.Period, "")})
	}
	lines := alignedLines(rows)
	if len(history.Tasks) > maxNodeTasks || history.TasksTruncated {
		lines = append(lines, sanitize("and more (`taskwire tasks --node "+history.Name+"` lists them)"))
	}
	return lines
}

// alignedLines sanitizes the cells of some rows, and lines them up in columns.
func alignedLines(rows [][]string) []string {
	var aligned strings.Builder
	table := NewTabWriter(&aligned)
	for _, cells := range rows {
		fmt.Fprintln(table, strings.Join(sanitizeAll(cells), "\t"))
	}
	_ = table.Flush() // Writing to a strings.Builder cannot fail.
	return strings.Split(aligned.String(), "\n")
}
