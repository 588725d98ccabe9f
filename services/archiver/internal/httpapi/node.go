package httpapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

var nodeHistoryParams = routeParams{examples: merge(windowExamples, examples{"cluster": "prod"})}

// nodeHistory answers with an [api.NodeHistory].
func (s server) nodeHistory(r *http.Request) (any, error) {
	query, err := nodeHistoryParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	name := storable.Key(r.PathValue("name"))

	history, err := s.db.NodeHistory(r.Context(), name, query)
	if errors.Is(err, store.ErrNotFound) {
		return nil, &api.Error{
			Status:  http.StatusNotFound,
			Message: fmt.Sprintf("no node has the name %q: find names at %s?contains=TEXT", name, api.NodesPath),
		}
	}
	if ambiguous, ok := errors.AsType[*store.AmbiguousNodeError](err); ok {
		refusal := nodeHistoryParams.badParameter("cluster", "is needed, since "+ambiguous.Error())
		refusal.Example = "cluster=" + ambiguous.Clusters[0]
		refusal.Choices = ambiguous.Clusters
		return nil, refusal
	}
	return history, err
}
