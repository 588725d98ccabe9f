package alerting

import "github.com/taskwire/taskwire/pkg/events"

// noChange means that nothing is worth an update. It is also the change of an
// event that opens or resolves an alert.
const noChange events.Change = ""

// classifyChange compares an alert and its cause with those that the problem last
// published, and returns the most important difference. New wording alone is no
// change: a scheduler's message differs with every node that comes or goes.
func classifyChange(p *problem, alert *events.Alert, cause *events.Cause) events.Change {
	if alert.Severity != p.Alert.Severity {
		return events.ChangeSeverity
	}

	if cause == p.Failure && p.correctsBlame() {
		return events.ChangeCause
	}
	if hasSaidEnough(p, alert, cause) {
		return noChange
	}

	switch {
	case p.isAboutSuspect() && hasSpread(p, alert):
		return events.ChangeCount // People have been asked for a repair already.
	case p.isAboutSuspect():
		return noChange
	case causeChanged(p, alert, cause):
		return events.ChangeCause
	case hasSpread(p, alert):
		return events.ChangeSpread
	case alertSize(alert) > alertSize(p.Alert):
		return events.ChangeCount
	case alert.Rule == ruleInterruptedOften && alert.Title != p.Alert.Title:
		return events.ChangeCount // The counts of the causes, or the node, have been corrected.
	case outageDiffers(p, alert, cause):
		return events.ChangeCount
	case p.Failure != nil && cause.Signature != p.Cause.Signature:
		return events.ChangeDetail
	}
	return noChange
}

// hasSaidEnough reports whether a failed task has had its opening message and one update,
// which is all that it gets however slowly its other pods follow. A different cause code earns
// another, and so does a final failure that is not the one that people were last told of.
func hasSaidEnough(p *problem, alert *events.Alert, cause *events.Cause) bool {
	alreadyUpdated := p.Revision > 1
	if !p.TaskFailed || !alreadyUpdated || cause.Code != p.Cause.Code {
		return false
	}
	updatedSinceFailing := p.PublishedAt.After(p.TaskFailedAt)
	return updatedSinceFailing || isSameFailure(cause, p.Cause) && alert.Rule == p.Alert.Rule
}

// causeChanged reports whether the alert explains the problem in a new way.
func causeChanged(p *problem, alert *events.Alert, cause *events.Cause) bool {
	becameOutage := alert.NodeCount > 0 && p.Alert.NodeCount == 0
	if cause.Code != p.Cause.Code || becameOutage {
		return true
	}
	newRule := alert.Rule != p.Alert.Rule
	namesSymptom := p.Failure == nil || alert.Rule != p.FailureRule
	if namesSymptom {
		// Several rules describe the loss of one node, so there a new rule is no new cause.
		return !p.isAboutNodes() && newRule
	}
	if !isSameFailure(cause, p.Cause) || p.TaskFailed && newRule {
		return true
	}
	// A signature from the log is only a detail, unless it changes who must act.
	return cause.Signature != p.Cause.Signature && blameDiffers(cause, p.Cause)
}

// hasSpread reports whether the alert has another node, task or failed task,
// or has doubled in size since people were last told.
func hasSpread(p *problem, alert *events.Alert) bool {
	if alert.NodeCount > p.Alert.NodeCount || alert.TaskCount > p.Alert.TaskCount {
		return true
	}
	if countFailedTasks(alert) > countFailedTasks(p.Alert) {
		return true
	}

	size := alertSize(alert)
	grew := size > alertSize(p.Alert)
	doubled := size > 1 && size >= 2*p.NotifiedSize
	return grew && doubled
}

// isMinor reports whether a change is published to the stream, but is not worth a
// message to people.
func isMinor(change events.Change) bool {
	return change == events.ChangeCount || change == events.ChangeDetail
}

// alertSize is how many pods show the problem, or how often it has happened,
// whichever is more. For a task that is interrupted often, only the latter matters.
func alertSize(alert *events.Alert) int {
	if alert.Rule == ruleInterruptedOften {
		return alert.Count
	}
	return max(alert.Pods, alert.Count)
}

func countFailedTasks(alert *events.Alert) int {
	failed := 0
	for _, task := range alert.Tasks {
		if task.Failed {
			failed++
		}
	}
	return failed
}
