package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// interruptionDetail answers with an [api.InterruptionDetail].
func (s server) interruptionDetail(r *http.Request) (any, error) {
	if _, err := noParams.parse(r.URL.RawQuery); err != nil {
		return nil, err
	}
	id := storable.Key(r.PathValue("id"))
	number, err := strconv.ParseInt(r.PathValue("number"), 10, 64)
	if err != nil || number < 1 {
		return nil, &api.Error{
			Status:    http.StatusBadRequest,
			Message:   "an interruption's number must be a whole number from 1",
			Parameter: "number",
			Example:   api.TasksPath + "/ID/interruptions/1",
		}
	}

	detail, err := s.db.Interruption(r.Context(), id, number)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, noSuchTask(id)
	case errors.Is(err, store.ErrNoSuchInterruption):
		const message = "the task %q has no interruption %d on record: find its interruptions at %s/ID"
		return nil, &api.Error{Status: http.StatusNotFound, Message: fmt.Sprintf(message, id, number, api.TasksPath)}
	case err != nil:
		return nil, err
	}

	body, err := splitObject(detail.Interruption)
	if err != nil {
		return nil, err
	}
	body["position"] = detail.Position
	if detail.Pod != nil {
		body["pod"] = detail.Pod
	}
	if detail.Log != nil {
		body["log"] = detail.Log
	}
	return body, nil
}
