package httpapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// taskDetail answers with an [api.TaskDetail].
func (s server) taskDetail(r *http.Request) (any, error) {
	query, err := taskDetailParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	id := storable.Key(r.PathValue("id"))
	brief := query.Filters["view"] == "brief"

	detail, err := s.db.Task(r.Context(), id, brief, query.Now)
	if errors.Is(err, store.ErrNotFound) {
		return nil, noSuchTask(id)
	}
	if err != nil {
		return nil, err
	}

	body, err := taskDetailBody(&detail)
	if err != nil {
		return nil, err
	}
	if len(detail.Incomplete) > 0 {
		body["more"] = whereToFindMore(id, detail.Incomplete)
	}
	if !brief {
		body["pods"] = detail.Pods
		return body, nil
	}

	explanation, err := explainTask(id, &detail, query.Now)
	if err != nil {
		return nil, err
	}
	story, err := storyBody(explanation, detail.Interruptions)
	if err != nil {
		return nil, err
	}
	body["story"] = story
	body["pods"], err = encodeBriefPods(detail.BriefPods)
	return body, err
}

// whereToFindMore returns the field "more" of a task, given its lists that are incomplete.
func whereToFindMore(id string, incomplete []string) map[string]string {
	ofTask := "?task=" + url.QueryEscape(id)
	routes := map[string]string{
		store.PartPods:          api.PodsPath + ofTask,
		store.PartInterruptions: api.TasksPath + "/" + url.PathEscape(id) + "/interruptions/1",
		store.PartTimeline:      api.EventsPath + ofTask,
		store.PartLogs:          api.EventsPath + ofTask + "&type=" + string(events.LogCaptured),
		store.PartNodeTrouble:   api.SuspectsPath,
	}
	more := map[string]string{}
	for _, part := range incomplete {
		more[part] = routes[part]
	}
	return more
}

func noSuchTask(id string) *api.Error {
	return &api.Error{
		Status:  http.StatusNotFound,
		Message: fmt.Sprintf("no task has the id %q: find ids at %s?name=NAME", id, api.TasksPath),
	}
}

// taskDetailBody returns the fields that the full and the brief view share. It does
// not go through the type [api.TaskDetail], which would drop any field of the task
// that a newer watcher has added.
func taskDetailBody(detail *store.TaskDetail) (rawObject, error) {
	body, err := splitObject(detail.Task)
	if err != nil {
		return nil, err
	}

	body["interruptions"] = detail.Interruptions
	body["timeline"] = detail.Timeline
	body["logs"] = detail.Logs
	body["nodeTrouble"] = detail.NodeTrouble
	body["position"] = detail.Position
	if detail.PodsOmitted > 0 {
		body["podsOmitted"] = detail.PodsOmitted
	}
	if len(detail.OmittedOutcomes) > 0 {
		body["omittedOutcomes"] = detail.OmittedOutcomes
	}
	if !detail.SilentSince.IsZero() {
		body["silentSince"] = detail.SilentSince
	}
	if detail.TimelineTruncated {
		body["timelineTruncated"] = true
	}
	return body, nil
}

// explainTask returns what `taskwire why` would say about a task, from its brief detail.
func explainTask(id string, detail *store.TaskDetail, now time.Time) (explain.Explanation, error) {
	task := api.TaskDetail{
		Pods:            detail.BriefPods,
		PodsOmitted:     detail.PodsOmitted,
		OmittedOutcomes: detail.OmittedOutcomes,
		Interruptions:   detail.InterruptionTimes,
		SilentSince:     detail.SilentSince,
		More:            whereToFindMore(id, detail.Incomplete),
	}
	err := errors.Join(
		json.Unmarshal(detail.Task, &task.Task),
		decodeAll(detail.Logs, &task.Logs),
		decodeAll(detail.NodeTrouble, &task.NodeTrouble),
	)
	if err != nil {
		return explain.Explanation{}, err
	}
	return explain.Explain(task, now), nil
}

// storyBody returns an explanation with its interruptions as Postgres wrote them, which
// saves encoding up to 2,000 of them again.
func storyBody(explanation explain.Explanation, interruptions []json.RawMessage) (rawObject, error) {
	explanation.Interruptions = nil
	document, err := json.Marshal(explanation)
	if err != nil {
		return nil, err
	}
	story, err := splitObject(document)
	if err != nil {
		return nil, err
	}
	story["interruptions"] = interruptions
	return story, nil
}

func decodeAll[T any](documents []json.RawMessage, into *[]T) error {
	*into = make([]T, len(documents))
	for i, document := range documents {
		if err := json.Unmarshal(document, &(*into)[i]); err != nil {
			return err
		}
	}
	return nil
}
