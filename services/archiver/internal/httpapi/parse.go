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
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

const (
	defaultLimit = 100
	// maxQuotedName is how much of an unknown parameter's name an error repeats.
	maxQuotedName = 64
	// A time must be within these years, so that a [time.Duration] can span any two.
	minYear = 1900
	maxYear = 2189
)

// parse checks a URL's query string and converts it. Its error is an [api.Error]
// that names the parameter at fault.
func (p routeParams) parse(rawQuery string) (store.Query, error) {
	given, err := p.split(rawQuery)
	if err != nil {
		return store.Query{}, err
	}
	query := store.Query{Filters: given, Now: toPostgresPrecision(time.Now())}

	if err := p.checkChoices(given); err != nil {
		return store.Query{}, err
	}
	if err := p.checkForms(given); err != nil {
		return store.Query{}, err
	}
	query.Limit, err = p.parseLimit(given["limit"])
	if err != nil {
		return store.Query{}, err
	}
	if err := p.parseTerms(&query); err != nil {
		return store.Query{}, err
	}
	// This comes before the times, because it sets the Now that "7d" is counted from.
	if p.isRanking {
		if err := applyRankingCursor(&query); err != nil {
			return store.Query{}, err
		}
	}
	if err := p.parseTimes(&query); err != nil {
		return store.Query{}, err
	}
	return query, nil
}

// split returns the parameters by name. Unlike [url.URL.Query] it refuses whatever
// it cannot use: a misspelt filter that was ignored would match everything, and that
// would look like an answer.
func (p routeParams) split(rawQuery string) (map[string]string, error) {
	given := map[string]string{}
	for pair := range strings.SplitSeq(rawQuery, "&") {
		if pair == "" {
			continue
		}
		name, escaped, _ := strings.Cut(pair, "=")
		if _, known := p.examples[name]; !known {
			return nil, p.unknownParameter(text.Line(name, maxQuotedName))
		}
		if _, repeated := given[name]; repeated {
			return nil, p.badParameter(name, "may be given only once")
		}
		value, err := url.QueryUnescape(escaped)
		if err != nil || storable.Text(value) != value {
			return nil, p.badParameter(name, "must be percent-encoded UTF-8 of at most 32 KiB, with no NUL")
		}
		given[name] = value
	}
	return given, nil
}

// checkChoices checks the parameters that take only certain values.
func (p routeParams) checkChoices(given map[string]string) error {
	for name, choices := range p.choices {
		if given[name] == "" {
			continue
		}
		values := []string{given[name]}
		problem := "must be one of " + strings.Join(choices, ", ")
		if name == p.commaSeparated {
			values = strings.Split(given[name], ",")
			problem += ", or several with commas between"
		}
		for _, value := range values {
			if !slices.Contains(choices, value) {
				return p.badParameter(name, problem)
			}
		}
	}
	return nil
}

var (
	causeCodeForm = regexp.MustCompile(`^[a-z0-9_]+$`)
	eventTypeForm = regexp.MustCompile(`^taskwire\.[a-z0-9_]+\.[a-z0-9_]+$`)
)

// checkForms checks that a cause code and an event type are well formed. They are
// not compared with a list, because a newer watcher may know more of them.
func (p routeParams) checkForms(given map[string]string) error {
	if code := given["cause"]; code != "" && !causeCodeForm.MatchString(code) {
		return p.badParameter("cause", "must be a cause code in lower case")
	}
	if eventType := given["type"]; eventType != "" && !eventTypeForm.MatchString(eventType) {
		return p.badParameter("type", "must be an event's type in full")
	}
	return nil
}

func (p routeParams) parseLimit(value string) (int, error) {
	if value == "" {
		return defaultLimit, nil
	}
	limit, err := strconv.Atoi(value)
	if err != nil || limit < 1 || limit > api.MaxLimit {
		return 0, p.badParameter("limit", fmt.Sprintf("must be a whole number from 1 to %d", api.MaxLimit))
	}
	return limit, nil
}

// parseTerms sets the query's Terms and Selector from its filters.
func (p routeParams) parseTerms(query *store.Query) error {
	searchTerms, err := terms.Search(query.Filters["q"])
	if err != nil {
		return p.badParameter("q", err.Error())
	}
	query.Selector, err = terms.Selector(query.Filters["selector"])
	if err != nil {
		return p.badParameter("selector", err.Error())
	}
	query.Terms = slices.Concat(searchTerms, query.Selector)
	return nil
}

// parseTimes sets the query's Since, Until and At from its filters.
func (p routeParams) parseTimes(query *store.Query) error {
	var err error
	if query.Since, err = p.parseTime(query, "since"); err != nil {
		return err
	}
	if query.Until, err = p.parseTime(query, "until"); err != nil {
		return err
	}
	if query.At, err = p.parseTime(query, "at"); err != nil {
		return err
	}
	if !query.Until.IsZero() && query.Until.Before(query.Since) {
		return p.badParameter("since", "must not be later than until")
	}
	return nil
}

// parseTime returns the zero time if the parameter is not given.
func (p routeParams) parseTime(query *store.Query, name string) (time.Time, error) {
	value := query.Filters[name]
	if value == "" {
		return time.Time{}, nil
	}
	parsed, err := api.ParseTime(value, query.Now)
	if err != nil {
		return time.Time{}, p.badParameter(name, err.Error())
	}
	if !isSupportedTime(parsed) {
		return time.Time{}, p.badParameter(name, fmt.Sprintf("must be in the years %d to %d", minYear, maxYear))
	}
	return toPostgresPrecision(parsed), nil
}

func isSupportedTime(t time.Time) bool { return t.Year() >= minYear && t.Year() <= maxYear }

func toPostgresPrecision(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }

// unknownParameter returns an error that lists the parameters that the route does take.
func (p routeParams) unknownParameter(name string) *api.Error {
	known := slices.Sorted(maps.Keys(p.examples))
	if len(known) == 0 {
		err := p.badParameter(name, "is not known: this route takes none")
		err.Example = ""
		return err
	}
	err := p.badParameter(name, "is not known: use "+strings.Join(known, ", "))
	err.Example = p.example(known[0])
	return err
}

// badParameter returns the answer to a request with a wrong parameter. The problem
// continues a sentence, as "must be a whole number" does.
func (p routeParams) badParameter(name, problem string) *api.Error {
	return &api.Error{
		Status:    http.StatusBadRequest,
		Message:   "parameter " + name + " " + problem,
		Parameter: name,
		Example:   p.example(name),
	}
}

func (p routeParams) example(name string) string { return name + "=" + p.examples[name] }
