// Package explain answers "why?" for one task: what state it is in, what caused that, and what to try. It uses no
// network and no clock, so the archiver and `taskwire why --from` give the same answer.
//
// Start at [Explain], which fills in an [Explanation] with one function from each of the other files.
// [Interruption] does the same for one setback that the task outlived. [MemoryArchive] builds their input from
// replayed events, when there is no archiver to ask.
//
// The text in an explanation is as the cluster gave it. Package show makes it safe for a terminal.
//
// As in package api, the comments on the exported structs become descriptions in the OpenAPI document. Their names
// become schema names there, and must not change.
package explain

import (
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/config/duration"
	"github.com/taskwire/taskwire/internal/config/notify"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxQuotedBytes is the most of an annotation's value that a note quotes.
const maxQuotedBytes = 60

// Explanation says why a task is in its state, and what to try. It is about the latest run of the latest attempt: a
// failure that the task recovered from is only among its interruptions. It stays small however many pods the task has.
type Explanation struct {
	Task  api.Task     `json:"task"`
	State events.State `json:"state"`
	// Summary is the answer in one sentence. If the task has a cause, it is the cause's summary.
	Summary string        `json:"summary"`
	Cause   *events.Cause `json:"cause,omitempty"`
	Pod     *FocusPod     `json:"pod,omitempty"`
	// Followed says what happened to the task's other pods after the first failure.
	Followed []Group `json:"followed,omitempty"`
	// PodsOmitted is the number of pods that Followed does not count, because they are past their retention.
	PodsOmitted int `json:"podsOmitted,omitempty"`
	// Nodes lists a few of the nodes that were in trouble while they ran the task's pods. If the node of Pod is one of
	// them, it comes first.
	Nodes []NodeTrouble `json:"nodes,omitempty"`
	// NodesOmitted is the number of nodes in trouble that Nodes leaves out.
	NodesOmitted int `json:"nodesOmitted,omitempty"`
	// Interruptions lists the task's interruptions, oldest first, as the task's detail does.
	Interruptions []api.Interruption `json:"interruptions"`
	// Waits lists what the task has waited for, the longest wait first.
	Waits     []Wait            `json:"waits,omitempty"`
	Duplicate *events.Duplicate `json:"duplicate,omitempty"`
	// Notes lists the task's settings that were ignored, each with its right form, and what the cause may be missing.
	Notes []string `json:"notes,omitempty"`
	// Advice lists up to three things to try.
	Advice []string `json:"advice,omitempty"`
}

// Explain explains a task. Waits that are still going on are counted up to now.
func Explain(task api.TaskDetail, now time.Time) Explanation {
	explanation := Explanation{
		Task:          task.Task,
		State:         task.State,
		Summary:       summarize(&task),
		Cause:         task.Cause,
		Interruptions: append([]api.Interruption{}, task.Interruptions...),
		Waits:         describeWaits(&task, now),
		Duplicate:     task.Duplicate,
		Notes:         append(ignoredSettings(task.Annotations), missingEvidence(task.Cause)...),
	}
	if !task.SilentSince.IsZero() && !task.State.Ended() {
		explanation.Notes = append(explanation.Notes, silentWatcherNote(task.Cluster, now.Sub(task.SilentSince)))
	}
	if task.ReadingLogs {
		explanation.Notes = append(explanation.Notes, noteReadingLogs)
	}
	if task.More["nodeTrouble"] != "" {
		explanation.Notes = append(explanation.Notes, "More of its nodes were in trouble than are counted here.")
	}
	// In a TaskDetail, the list of pods takes the place of their number.
	explanation.Task.Pods = len(task.Pods) + task.PodsOmitted

	focus := chooseFocusPod(&task)
	run := findLatestRun(&task, focus)
	if focus != nil {
		focus.gatherDetails(&task, run)
		explanation.Pod = focus
	}
	if focus.standsForFailure() {
		explanation.Followed = groupOtherPods(run, focus)
		explanation.PodsOmitted = run.podsOmitted
	}
	explanation.Nodes, explanation.NodesOmitted = troubledNodes(&task, run, focus)
	explanation.Advice = advise(&explanation)
	return explanation
}

// ignoredSettings returns a note for each of a task's annotations that has no effect because it cannot be read.
func ignoredSettings(annotations map[string]string) []string {
	var notes []string
	for _, name := range []string{events.CheckpointAnnotation, events.StallAnnotation} {
		value, annotated := annotations[name]
		if _, err := duration.ParseAnnotation(value); annotated && err != nil {
			quoted := text.Line(value, maxQuotedBytes)
			notes = append(notes, fmt.Sprintf("The annotation %s: %q is ignored. It %v.", name, quoted, err))
		}
	}
	if complaint := notify.Parse(annotations).Complaint; complaint != "" {
		notes = append(notes, complaint)
	}
	return notes
}

func silentWatcherNote(cluster string, silence time.Duration) string {
	const note = "Nothing has been heard from cluster %s for %s, so this may be out of date: check its watcher."
	return fmt.Sprintf(note, cluster, FormatDuration(silence))
}

// missingEvidence returns a note if the watcher was kept from reading the log behind a cause, which may be nil.
func missingEvidence(cause *events.Cause) []string {
	if cause == nil || !cause.LogForbidden {
		return nil
	}
	return []string{noteLogForbidden, noteGrantLogs}
}
