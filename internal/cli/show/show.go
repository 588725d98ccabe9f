// Package show formats events and archive records for the command line.
//
// A record becomes a [Row], in a file named for its kind, and a Row is written as a line of a table or of CSV. Read
// row.go first for that. event.go writes the lines of `taskwire tail`, and explanation.go the page of `taskwire why`.
//
// Anyone who can create a pod chooses some of the text that is shown here. So all text from a cluster goes through
// sanitize or another call of text.Line, which removes what a terminal would act on. JSON and YAML escape it instead.
package show

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxTextBytes is the length at which sanitize cuts text.
const maxTextBytes = 500

// defaultCluster is the name of a cluster that was given none. It is left out where a name is printed.
const defaultCluster = "default"

// sanitize makes text from a cluster one line of bounded length, with no control characters.
func sanitize(untrusted string) string { return text.Line(untrusted, maxTextBytes) }

// formatCause returns a cause's code and summary, sanitized. It returns "" for nil.
func formatCause(cause *events.Cause) string {
	if cause == nil {
		return ""
	}
	return sanitize(string(cause.Code) + ": " + cause.Summary)
}

// formatPodCounts returns a phrase such as "3 running" for each state that has pods. counts may be nil.
func formatPodCounts(counts *events.PodCounts) []string {
	if counts == nil {
		return nil
	}
	var phrases []string
	add := func(count int, state string) {
		if count > 0 {
			phrases = append(phrases, fmt.Sprintf("%d %s", count, state))
		}
	}
	add(counts.Pending, "pending")
	add(counts.Running, "running")
	add(counts.Terminating, "terminating")
	add(counts.Succeeded, "succeeded")
	add(counts.Failed, "failed")
	add(counts.Stopped, "stopped")
	return phrases
}

// formatAge returns the time from start to end as kubectl writes an age, or "" if start is not set.
func formatAge(start, end time.Time) string {
	if start.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(end.Sub(start), 0))
}

// formatTime returns a time in the local zone, or "" if it is not set.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// namespacedName returns NAMESPACE/NAME, or NAME alone if there is no namespace.
func namespacedName(namespace, name string) string {
	return strings.TrimPrefix(namespace+"/"+name, "/")
}

// withCluster puts "CLUSTER:" before a name, unless the cluster is the default one.
func withCluster(cluster, name string) string {
	if cluster == defaultCluster {
		return name
	}
	return cluster + ":" + name
}
