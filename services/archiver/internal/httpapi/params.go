package httpapi

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

const defaultLimit = 100

// parameters are those of one route.
type parameters struct {
	// examples has each parameter, with a value that would do.
	examples map[string]string
	// choices has the values of the parameters that take only some.
	choices map[string][]string
	// several names the one that takes more than one, with commas between.
	several string
	ranking bool
}

var (
	home    = map[string]string{"cluster": "prod", "namespace": "ml"}
	paged   = map[string]string{"limit": "50", "cursor": "<next from the previous page>"}
	between = map[string]string{"since": "24h", "until": "2026-12-25T03:00:00Z"}
)

func examples(groups ...map[string]string) map[string]string {
	all := map[string]string{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return all
}

func states(all string) map[string][]string { return map[string][]string{"state": strings.Fields(all)} }

const taskID = "<a task's id>"

var (
	taskParams = parameters{
		examples: examples(home, paged, between, map[string]string{
			"state": "failed", "kind": "Job", "name": "train", "user": "team-a", "cause": "oom_killed", "match": "job/train",
			"q": "train", "node": "gpu-17", "selector": "team=vision",
		}),
		choices: states("pending running suspended succeeded failed stopped unknown"), several: "state",
	}
	detailParams = parameters{examples: map[string]string{"view": "brief"}, choices: map[string][]string{"view": {"brief", "full"}}}
	podParams    = parameters{
		examples: examples(home, paged, map[string]string{"state": "failed", "task": taskID, "node": "gpu-17"}),
		choices:  states("pending unschedulable scheduled stuck running terminating succeeded failed stopped unknown"),
	}
	nodeParams = parameters{
		examples: examples(home, paged, map[string]string{"state": "notready", "name": "gpu-17", "at": "2026-12-25T03:00:00Z", "since": "7d"}),
		choices:  states("ready notready cordoned deleted"),
	}
	alertParams = parameters{
		examples: examples(home, paged, between, map[string]string{"state": "open", "task": taskID}), choices: states("open resolved"),
	}
	usageParams = parameters{
		examples: examples(home, paged, between, map[string]string{"user": "team-a", "kind": "Job", "by": "namespace,user"}),
		choices:  map[string][]string{"by": store.UsageGroups}, several: "by", ranking: true,
	}
	eventParams    = parameters{examples: examples(home, paged, map[string]string{"after": "42", "task": taskID, "type": string(events.PodFailed)})}
	searchParams   = parameters{examples: examples(home, paged, between, map[string]string{"q": "FailedMount", "task": taskID})}
	failureParams  = parameters{examples: examples(home, paged, between), ranking: true}
	overviewParams = parameters{examples: examples(home, between)}
)

// These check the form only, because a newer watcher may know more codes and types.
var (
	causeCode = regexp.MustCompile(`^[a-z0-9_]*$`)
	eventType = regexp.MustCompile(`^taskwire\.[a-z0-9_]+\.[a-z0-9_]+$`)
)

func (p parameters) parse(raw string) (store.Query, error) {
	given, err := p.split(raw)
	if err != nil {
		return store.Query{}, err
	}
	q := store.Query{Filters: given, Limit: defaultLimit, Now: time.Now().UTC().Truncate(time.Microsecond)}
	if err := p.checkChoices(given); err != nil {
		return q, err
	}
	if !causeCode.MatchString(given["cause"]) {
		return q, p.refuse("cause", "must be a cause code in lower case")
	}
	if t := given["type"]; t != "" && !eventType.MatchString(t) {
		return q, p.refuse("type", "must be an event's type in full")
	}
	if limit := given["limit"]; limit != "" {
		if q.Limit, err = strconv.Atoi(limit); err != nil || q.Limit < 1 || q.Limit > api.MaxLimit {
			return q, p.refuse("limit", fmt.Sprintf("must be a whole number from 1 to %d", api.MaxLimit))
		}
	}
	search, err := terms.Search(given["q"])
	if err != nil {
		return q, p.refuse("q", err.Error())
	}
	selector, err := terms.Selector(given["selector"])
	if err != nil {
		return q, p.refuse("selector", err.Error())
	}
	if q.Terms = slices.Concat(search, selector); p.ranking {
		if err := resumeRanking(&q); err != nil {
			return q, err
		}
	}
	err = p.parseTimes(&q)
	return q, err
}

func (p parameters) checkChoices(given map[string]string) error {
	for name, choices := range p.choices {
		values, problem := []string{given[name]}, "must be one of "+strings.Join(choices, ", ")
		if name == p.several {
			values, problem = strings.Split(given[name], ","), problem+", or several with commas between"
		}
		if given[name] != "" && slices.ContainsFunc(values, func(value string) bool { return !slices.Contains(choices, value) }) {
			return p.refuse(name, problem)
		}
	}
	return nil
}

// plausible keeps any two times within what a [time.Duration] can span.
func plausible(t time.Time) bool { return t.Year() >= 1900 && t.Year() < 2190 }

func (p parameters) parseTimes(q *store.Query) error {
	for _, filter := range []struct {
		name string
		into *time.Time
	}{{"since", &q.Since}, {"until", &q.Until}, {"at", &q.At}} {
		if q.Filters[filter.name] == "" {
			continue
		}
		at, err := api.ParseTime(q.Filters[filter.name], q.Now)
		if err != nil {
			return p.refuse(filter.name, err.Error())
		}
		if !plausible(at) {
			return p.refuse(filter.name, "must be in the years 1900 to 2189")
		}
		*filter.into = at.UTC().Truncate(time.Microsecond)
	}
	if !q.Until.IsZero() && q.Until.Before(q.Since) {
		return p.refuse("since", "must not be later than until")
	}
	return nil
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
		case p.examples[name] == "":
			return nil, p.refuseUnknown(text.Line(name, 64))
		case repeated:
			return nil, p.refuse(name, "may be given only once")
		case err != nil || storable.Text(value) != value:
			return nil, p.refuse(name, "must be percent-encoded UTF-8 of at most 32 KiB, with no NUL")
		}
		given[name] = value
	}
	return given, nil
}

func (p parameters) refuseUnknown(name string) *api.Error {
	known := slices.Sorted(maps.Keys(p.examples))
	if len(known) == 0 {
		refusal := p.refuse(name, "is not known: this route takes none")
		refusal.Example = ""
		return refusal
	}
	refusal := p.refuse(name, "is not known: use "+strings.Join(known, ", "))
	refusal.Example = known[0] + "=" + p.examples[known[0]]
	return refusal
}

func (p parameters) refuse(name, problem string) *api.Error {
	return &api.Error{
		Status: http.StatusBadRequest, Message: "parameter " + name + " " + problem,
		Parameter: name, Example: name + "=" + p.examples[name],
	}
}
