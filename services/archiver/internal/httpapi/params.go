package httpapi

import (
	"maps"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
)

// routeParams describes the query parameters of one route. A test in package
// openapi keeps them equal to those in its routes.yaml.
type routeParams struct {
	// examples lists every parameter that the route takes.
	examples examples
	// choices has the allowed values of the parameters that take only some.
	choices map[string][]string
	// commaSeparated names the one of those, if any, that takes several values.
	commaSeparated string
	// isRanking is set if the route's cursor holds an offset. See cursor.go.
	isRanking bool
}

// examples maps each parameter to a valid value, which an error shows to the client.
type examples map[string]string

const (
	exampleTaskID  = "<a task's id>"
	exampleEventID = "<the last id that the stream sent>"
	exampleTime    = "2026-12-25T03:00:00Z"
)

// These are the groups of parameters that many routes share.
var (
	commonExamples = examples{"cluster": "prod", "namespace": "ml"}
	pageExamples   = examples{"limit": "50", "cursor": "<next from the previous page>"}
	windowExamples = examples{"since": "24h", "until": exampleTime}
)

func merge(groups ...examples) examples {
	all := examples{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return all
}

var taskParams = routeParams{
	examples: merge(commonExamples, pageExamples, windowExamples, examples{
		"state":    "failed",
		"kind":     "Job",
		"name":     "train",
		"user":     "team-a",
		"cause":    "oom_killed",
		"match":    "job/train",
		"q":        "train",
		"node":     "gpu-17",
		"failedOn": "gpu-17",
		"selector": "team=vision",
		"sort":     api.SortByEnd,
	}),
	choices: map[string][]string{
		"state": vocabulary.Strings(vocabulary.TaskStates),
		"sort":  {api.SortByCreation, api.SortByEnd},
	},
	commaSeparated: "state",
}

var taskDetailParams = routeParams{
	examples: examples{"view": "brief"},
	choices:  map[string][]string{"view": {"brief", "full"}},
}

var podParams = routeParams{
	examples: merge(commonExamples, pageExamples, examples{
		"state": "failed",
		"task":  exampleTaskID,
		"node":  "gpu-17",
	}),
	choices: map[string][]string{"state": vocabulary.Strings(vocabulary.PodStates)},
}

var nodeParams = routeParams{
	examples: merge(commonExamples, pageExamples, examples{
		"state":    "notready",
		"name":     "gpu-17",
		"contains": "gpu-1",
		"at":       exampleTime,
		"since":    "7d",
	}),
	choices: map[string][]string{"state": {"ready", "notready", "cordoned", "deleted"}},
}

var alertParams = routeParams{
	examples: merge(commonExamples, pageExamples, windowExamples, examples{
		"state": "open",
		"task":  exampleTaskID,
	}),
	choices: map[string][]string{"state": {"open", "resolved"}},
}

var usageParams = routeParams{
	examples: merge(commonExamples, pageExamples, windowExamples, examples{
		"user":   "team-a",
		"kind":   "Job",
		"by":     "label:team,model",
		"format": "csv",
	}),
	choices:   map[string][]string{"format": {"json", "csv"}},
	isRanking: true,
}

// eventExamples are the parameters that the list of events and their stream share.
var eventExamples = merge(commonExamples, examples{
	"after": "42",
	"task":  exampleTaskID,
	"type":  string(events.PodFailed),
	"cause": "oom_killed",
})

var eventParams = routeParams{examples: merge(eventExamples, pageExamples)}

var streamParams = routeParams{examples: merge(eventExamples, examples{"cursor": exampleEventID})}

var searchParams = routeParams{
	examples: merge(commonExamples, pageExamples, windowExamples, examples{
		"q":    "FailedMount",
		"task": exampleTaskID,
	}),
}

var nodeRankingParams = routeParams{
	examples:  merge(commonExamples, pageExamples, windowExamples),
	isRanking: true,
}

var overviewParams = routeParams{examples: merge(commonExamples, windowExamples)}

var noParams = routeParams{}
