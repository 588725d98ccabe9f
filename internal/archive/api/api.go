// Package api defines the answers of the archiver's HTTP API, and a client for it. It is apart from the archiver so
// that a command can query the archive without linking a database driver.
//
// Read this file first, for the paths and what all answers share. records.go has the tasks, pods, nodes and alerts,
// client.go makes the requests, and queries.go has the filters of each list.
//
// The comments on the answers' types and fields become the descriptions in the API's OpenAPI document, so they are
// written for its users. After changing one, run:
//
//	go test ./services/archiver/internal/openapi -update
//
// A comment at the end of a field's line stays out of that document.
package api

const (
	// TasksPath lists tasks. TasksPath + "/" + id returns one [TaskDetail], and with
	// "/interruptions/" and a number after that, one [InterruptionDetail].
	TasksPath = "/api/v1/tasks"
	// PodsPath lists pods. PodsPath + "/" + uid returns one [PodDetail].
	PodsPath = "/api/v1/pods"
	// NodesPath lists nodes. [NodeHistoryPath] gives the path of one node.
	NodesPath = "/api/v1/nodes"
	// AlertsPath lists alerts.
	AlertsPath = "/api/v1/alerts"
	// EventsPath lists events in the stream's order.
	EventsPath = "/api/v1/events"
	// StreamPath follows the events as Server-Sent Events.
	StreamPath = "/api/v1/events/stream"
	// SearchPath searches Kubernetes Events, newest first.
	SearchPath = "/api/v1/events/search"
	// NodeFailuresPath lists the nodes on which pods have failed, those with the most failures first.
	NodeFailuresPath = "/api/v1/nodes/failures"
	// SuspectsPath is the repair list: the nodes that there is evidence against, the worst first.
	SuspectsPath = "/api/v1/nodes/suspects"
	// OverviewPath returns an [Overview].
	OverviewPath = "/api/v1/overview"
	// UsagePath returns a [Usage].
	UsagePath = "/api/v1/usage"
	// ChangesPath returns a [Changes].
	ChangesPath = "/api/v1/changes"
)

// MaxLimit is the most items that one page can hold.
const MaxLimit = 1000

// List is one page of a list.
type List[T any] struct {
	Items []T `json:"items"`
	// Next is the value to send as the cursor parameter to get the following page. It is empty on the last page.
	// A page of large items can have fewer than the limit, and still not be the last.
	Next     string   `json:"next"`
	Position Position `json:"position"`
	// Hint says, for people, why the list may be empty: a filter has a cause code or an event type that is not known.
	Hint string `json:"hint,omitempty"`
}

// Position identifies the last stream message that an answer reflects. A subscriber can load the current state from
// the API, and then follow the stream from the next sequence number.
type Position struct {
	// Stream distinguishes the stream from an earlier one of the same name, whose sequence numbers it reuses. It is
	// empty until the archiver has read a message.
	Stream   string `json:"stream"`
	Sequence uint64 `json:"sequence"`
	// Cursor is the same place for /api/v1/events/stream, which takes it as the header Last-Event-ID.
	Cursor string `json:"cursor,omitempty"`
}

// Error is the body of every answer whose HTTP status is not 200.
type Error struct {
	// Status is the HTTP status code.
	Status  int    `json:"status"`
	Message string `json:"error"`
	// Parameter names the query parameter that was invalid, if one was.
	Parameter string `json:"parameter,omitempty"`
	// Example shows a valid query parameter, if one was invalid.
	Example string `json:"example,omitempty"`
	// Choices are the values that the parameter can take, if it was left out and there are several answers.
	Choices []string `json:"choices,omitempty"`
}

func (e *Error) Error() string {
	if e.Example != "" {
		return e.Message + " (example: " + e.Example + ")"
	}
	return e.Message
}
