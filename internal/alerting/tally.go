package alerting

import "time"

// tally counts the symptoms of one problem. An outage or a large task can have tens of
// thousands, too many to look through for each event.
type tally struct {
	// untilCleared counts those that hold until their object is healthy.
	untilCleared int
	// own counts all but the tasks that a lost node took down.
	own int
	// newTasks counts those tasks, except the ones that a resolved alert has listed.
	newTasks int
	// queueGaveUp and interruptedOften count those that the rules of these names have found.
	queueGaveUp, interruptedOften int
}

// tallySymptom adds a symptom to its problem's tally, or with a change of -1 takes it off.
func (c *Core) tallySymptom(s *symptom, change int) {
	counts := c.tallies[s.ProblemKey]
	if s.UntilCleared {
		counts.untilCleared += change
	}
	if isQueueGaveUp(s) {
		counts.queueGaveUp += change
	}
	if isInterruptedOften(s) {
		counts.interruptedOften += change
	}
	if !s.ReplacesTaskAlert {
		counts.own += change
	} else if s.Since.After(c.lastResolvedAt(s.ProblemKey)) {
		counts.newTasks += change
	}

	if counts == (tally{}) {
		delete(c.tallies, s.ProblemKey)
	} else {
		c.tallies[s.ProblemKey] = counts
	}
}

// tallyAgain counts a problem's symptoms afresh, after its LastResolvedAt has changed.
func (c *Core) tallyAgain(problemKey string) {
	delete(c.tallies, problemKey)
	for _, s := range c.symptomsByProblem[problemKey] {
		c.tallySymptom(s, 1)
	}
}

func (c *Core) lastResolvedAt(problemKey string) time.Time {
	if p := c.problems[problemKey]; p != nil {
		return p.LastResolvedAt
	}
	return time.Time{}
}
