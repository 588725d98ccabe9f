package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// podDetail answers with an [api.PodDetail].
func (s server) podDetail(r *http.Request) (any, error) {
	if _, err := noParams.parse(r.URL.RawQuery); err != nil {
		return nil, err
	}
	uid := storable.Key(r.PathValue("uid"))

	detail, err := s.db.Pod(r.Context(), uid)
	if errors.Is(err, store.ErrNotFound) {
		message := fmt.Sprintf("no pod has the UID %q: find UIDs at %s?task=ID", uid, api.PodsPath)
		return nil, &api.Error{Status: http.StatusNotFound, Message: message}
	}
	if err != nil {
		return nil, err
	}

	body, err := splitObject(detail.Pod)
	if err != nil {
		return nil, err
	}
	body["position"] = detail.Position
	if detail.Log != nil {
		body["log"] = detail.Log
	}
	return body, nil
}
