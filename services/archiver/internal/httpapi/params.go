package httpapi

import (
	"cmp"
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

// parameters are those of one list.
type parameters struct {
	// examples has the list's own parameters, each with a value that would do.
	examples map[string]string
	states   []string
}

// common has the parameters that every list takes.
var common = map[string]string{"cluster": "prod", "namespace": "ml", "limit": "50", "cursor": "<next from the previous page>"}

var (
	taskParams = parameters{
		map[string]string{"state": "failed", "kind": "Job", "name": "train", "user": "team-a", "cause": "oom_killed", "match": "job/train"},
		strings.Fields("pending running suspended succeeded failed stopped unknown"),
	}
	podParams = parameters{
		map[string]string{"state": "failed", "task": "<a task's id>", "node": "gpu-17"},
		strings.Fields("pending unschedulable scheduled stuck running terminating succeeded failed stopped unknown"),
	}
	nodeParams  = parameters{map[string]string{"state": "notready", "name": "gpu-17"}, strings.Fields("ready notready cordoned deleted")}
	alertParams = parameters{map[string]string{"state": "open", "task": "<a task's id>"}, strings.Fields("open resolved")}
	eventParams = parameters{examples: map[string]string{"after": "42", "task": "<a task's id>", "type": string(events.PodFailed)}}
)

// causeCode checks the form only, because a newer watcher may know more codes.
var causeCode = regexp.MustCompile(`^[a-z0-9_]*$`)

func (p parameters) parse(raw string) (store.Query, error) {
	given, err := p.split(raw)
	if err != nil {
		return store.Query{}, err
	}
	q := store.Query{Filters: given, Limit: defaultLimit}
	if state := given["state"]; state != "" && !slices.Contains(p.states, state) {
		return q, p.refuse("state", fmt.Sprintf("must be one of %v", p.states))
	}
	if !causeCode.MatchString(given["cause"]) {
		return q, p.refuse("cause", "must be a cause code in lower case")
	}
	if limit := given["limit"]; limit != "" {
		if q.Limit, err = strconv.Atoi(limit); err != nil || q.Limit < 1 || q.Limit > api.MaxLimit {
			return q, p.refuse("limit", fmt.Sprintf("must be a whole number from 1 to %d", api.MaxLimit))
		}
	}
	return q, nil
}

// split refuses what it would otherwise have to ignore: a misspelt filter that
// matched everything would look like an answer.
func (p parameters) split(raw string) (map[string]string, error) {
	given := map[string]string{}
	for pair := range strings.SplitSeq(raw, "&") {
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.QueryUnescape(escaped)
		switch _, repeated := given[name]; {
		case pair == "":
			continue
		case p.example(name) == "":
			known := slices.AppendSeq(slices.Collect(maps.Keys(common)), maps.Keys(p.examples))
			slices.Sort(known)
			refusal := p.refuse(text.Line(name, 64), "is not known: use "+strings.Join(known, ", "))
			refusal.Example = "namespace=ml"
			return nil, refusal
		case repeated:
			return nil, p.refuse(name, "may be given only once")
		case err != nil || storable.Text(value) != value:
			return nil, p.refuse(name, "must be percent-encoded UTF-8 of at most 32 KiB, with no NUL")
		}
		given[name] = value
	}
	return given, nil
}

func (p parameters) example(name string) string { return cmp.Or(p.examples[name], common[name]) }

func (p parameters) refuse(name, problem string) *api.Error {
	return &api.Error{
		Status: http.StatusBadRequest, Message: "parameter " + name + " " + problem,
		Parameter: name, Example: name + "=" + p.example(name),
	}
}

func badCursor() *api.Error {
	return parameters{}.refuse("cursor", `must be the "next" of an earlier answer`)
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
		return nil, badCursor()
	}
	return &store.Place{At: storable.Time(at), ID: id}, nil
}
