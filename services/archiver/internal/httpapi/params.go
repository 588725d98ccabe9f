package httpapi

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/api"
	"github.com/taskwire/taskwire/internal/text"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const defaultLimit = 100

// examples has every parameter of the task list, with a value that would do.
var examples = map[string]string{
	"cluster": "prod", "namespace": "ml", "state": "failed", "kind": "Job", "name": "train", "user": "team-a",
	"cause": "oom_killed", "limit": "50", "cursor": "<next from the previous page>",
}

var taskStates = []events.State{
	events.StatePending, events.StateRunning, events.StateSuspended,
	events.StateSucceeded, events.StateFailed, events.StateStopped, events.StateUnknown,
}

// causeCode checks the form only, because a newer watcher may know more codes.
var causeCode = regexp.MustCompile(`^[a-z0-9_]*$`)

func parseTaskQuery(raw string) (api.TaskQuery, *store.Place, error) {
	params, err := parseParams(raw)
	if err != nil {
		return api.TaskQuery{}, nil, err
	}
	q := api.TaskQuery{
		Cluster: params["cluster"], Namespace: params["namespace"], State: params["state"], Kind: params["kind"],
		Name: params["name"], User: params["user"], Cause: params["cause"], Limit: defaultLimit,
	}
	if q.State != "" && !slices.Contains(taskStates, events.State(q.State)) {
		return q, nil, badParameter("state", fmt.Sprintf("must be one of %v", taskStates))
	}
	if !causeCode.MatchString(q.Cause) {
		return q, nil, badParameter("cause", "must be a cause code in lower case")
	}
	if limit := params["limit"]; limit != "" {
		if q.Limit, err = strconv.Atoi(limit); err != nil || q.Limit < 1 || q.Limit > api.MaxLimit {
			return q, nil, badParameter("limit", fmt.Sprintf("must be a whole number from 1 to %d", api.MaxLimit))
		}
	}
	after, err := parseCursor(params["cursor"])
	return q, after, err
}

// parseParams refuses what it would otherwise have to ignore: a misspelt filter
// that matched everything would look like an answer.
func parseParams(raw string) (map[string]string, error) {
	params := map[string]string{}
	for pair := range strings.SplitSeq(raw, "&") {
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.QueryUnescape(escaped)
		switch _, repeated := params[name]; {
		case pair == "":
			continue
		case examples[name] == "":
			known := strings.Join(slices.Sorted(maps.Keys(examples)), ", ")
			refusal := badParameter(text.Line(name, 64), "is not known: use "+known)
			refusal.Example = "state=failed"
			return nil, refusal
		case repeated:
			return nil, badParameter(name, "may be given only once")
		case err != nil || storable.Text(value) != value:
			return nil, badParameter(name, "must be percent-encoded UTF-8 of at most 32 KiB, with no NUL")
		}
		params[name] = value
	}
	return params, nil
}

func badParameter(name, problem string) *api.Error {
	return &api.Error{
		Status: http.StatusBadRequest, Message: "parameter " + name + " " + problem,
		Parameter: name, Example: name + "=" + examples[name],
	}
}

func formatCursor(place *store.Place) string {
	if place == nil {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString([]byte(place.At.UTC().Format(time.RFC3339Nano) + " " + place.ID))
}

func parseCursor(cursor string) (*store.Place, error) {
	if cursor == "" {
		return nil, nil
	}
	plain, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	stamp, id, _ := strings.Cut(string(plain), " ")
	at, timeErr := time.Parse(time.RFC3339Nano, stamp)
	if decodeErr != nil || timeErr != nil || id == "" || storable.Key(id) != id {
		return nil, badParameter("cursor", `must be the "next" of an earlier answer`)
	}
	return &store.Place{At: storable.Time(at), ID: id}, nil
}
