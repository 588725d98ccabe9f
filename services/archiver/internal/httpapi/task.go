package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

func (s server) getTask(r *http.Request) (any, error) {
	q, err := detailParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	return s.task(r.Context(), storable.Key(r.PathValue("id")), q.Filters["view"] == "brief", q.Now)
}

// task gives the fields of an [api.TaskDetail], and those that a newer watcher has added.
func (s server) task(ctx context.Context, id string, brief bool, now time.Time) (object, error) {
	d, err := s.db.Task(ctx, id, brief)
	if errors.Is(err, store.ErrNotFound) {
		return nil, &api.Error{Status: http.StatusNotFound, Message: fmt.Sprintf("no task has the id %q: find ids at %s?name=NAME", id, api.TasksPath)}
	}
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(d.Task, &fields); err != nil {
		return nil, err
	}
	detail := object{}
	for name, value := range fields {
		detail[name] = value
	}
	if d.PodsOmitted > 0 {
		detail["podsOmitted"] = d.PodsOmitted
	}
	if d.TimelineTruncated {
		detail["timelineTruncated"] = true
	}
	detail["pods"], detail["timeline"], detail["position"] = d.Pods, d.Timeline, d.Position
	detail["logs"], detail["nodeTrouble"] = d.Logs, d.NodeTrouble
	if brief {
		detail["pods"] = d.BriefPods
		detail["story"], err = tell(&d, now)
	}
	return detail, err
}

func tell(d *store.Detail, now time.Time) (explain.Explanation, error) {
	task := api.TaskDetail{Pods: d.BriefPods, PodsOmitted: d.PodsOmitted}
	err := errors.Join(json.Unmarshal(d.Task, &task.Task), decodeArray(d.Logs, &task.Logs), decodeArray(d.NodeTrouble, &task.NodeTrouble))
	return explain.Explain(task, now), err
}
