package trim

import (
	"strings"

	"github.com/taskwire/taskwire/pkg/events"
)

// keepTasks keeps some of an alert's tasks. A sink hears of the alert through them, so it first keeps one task
// for each sink. Then the teams take turns, as they do when the notifier makes the list. A task that is left out
// is counted on the first task of its team.
func keepTasks(tasks []events.AlertTask, items int) []events.AlertTask {
	if len(tasks) <= items {
		return tasks
	}
	ranks := rankTasks(tasks)

	var kept []events.AlertTask
	isKept := make([]bool, len(tasks))
	firstByTeam := map[string]int{}
	for _, i := range bestIndexes(len(tasks), items, func(i int) int { return ranks[i] }) {
		team := teamOf(&tasks[i])
		if _, seen := firstByTeam[team]; !seen {
			firstByTeam[team] = len(kept)
		}
		kept = append(kept, tasks[i])
		isKept[i] = true
	}

	for i := range tasks {
		task := &tasks[i]
		if first, teamIsListed := firstByTeam[teamOf(task)]; teamIsListed && !isKept[i] {
			kept[first].UnlistedTasks += 1 + task.UnlistedTasks
			kept[first].UnlistedPods += task.Pods + task.UnlistedPods
		}
	}
	return kept
}

// rankTasks gives the rank 0 to the first task of each sink. Any other task's rank is its turn in its team, from 1.
func rankTasks(tasks []events.AlertTask) []int {
	ranks := make([]int, len(tasks))
	turnsByTeam := map[string]int{}
	seenSinks := map[string]bool{}
	for i := range tasks {
		team := teamOf(&tasks[i])
		turnsByTeam[team]++
		ranks[i] = turnsByTeam[team]

		for _, sink := range tasks[i].Sinks {
			if !seenSinks[sink] {
				seenSinks[sink] = true
				ranks[i] = 0
			}
		}
	}
	return ranks
}

// teamOf is the same for the tasks of one namespace that go to the same sinks.
func teamOf(task *events.AlertTask) string {
	return task.Namespace + "/" + strings.Join(task.Sinks, "/")
}
