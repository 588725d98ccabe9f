package archiver_test

// This file has the helpers that call the HTTP API.

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/httpapi"
	"github.com/taskwire/taskwire/services/archiver/internal/prices"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// get decodes the JSON answer to a GET into body, and returns its status.
func (r *replica) get(target string, body any) int {
	r.t.Helper()
	resp, err := http.Get(r.url + target)
	must(r.t, err)
	defer func() { _ = resp.Body.Close() }()
	raw, err := io.ReadAll(resp.Body)
	must(r.t, err)
	if err := json.Unmarshal(raw, body); err != nil {
		r.t.Fatalf("GET %s: %v in %s", target, err, raw)
	}
	return resp.StatusCode
}

// task returns the detail of a task that must exist.
func (r *replica) task(id string) api.TaskDetail {
	r.t.Helper()
	detail, err := r.client.Task(r.t.Context(), id)
	must(r.t, err)
	return detail
}

// taskIDs returns the ids of the tasks that the client lists for a query.
func (r *replica) taskIDs(query api.TaskQuery) []string {
	r.t.Helper()
	var ids []string
	for task, err := range r.client.Tasks(r.t.Context(), query) {
		must(r.t, err)
		ids = append(ids, task.ID)
	}
	return ids
}

func (r *replica) usage(query api.UsageQuery) api.Usage {
	r.t.Helper()
	report, err := r.client.Usage(r.t.Context(), query)
	must(r.t, err)
	return report
}

// listField returns one field of every item of a list, with spaces between the values.
// It reads pages of two items, so that even short lists test the cursors.
func (r *replica) listField(path, filters, field string) string {
	r.t.Helper()
	var values []string
	cursor := ""
	for {
		var page api.List[map[string]any]
		status := r.get(path+"?limit=2&"+filters+"&cursor="+cursor, &page)
		if status != http.StatusOK || page.Position.Sequence == 0 {
			r.t.Fatalf("%s?%s gave %d at %+v", path, filters, status, page.Position)
		}
		for _, item := range page.Items {
			values = append(values, fmt.Sprint(item[field]))
		}
		if page.Next == "" {
			return strings.Join(values, " ")
		}
		cursor = page.Next
	}
}

// wantLists checks, for each query string, what listField returns.
func (r *replica) wantLists(path, field string, wantByFilters map[string]string) {
	r.t.Helper()
	for filters, want := range wantByFilters {
		if got := r.listField(path, filters, field); got != want {
			r.t.Errorf("%s?%s gave %q, want %q", path, filters, got, want)
		}
	}
}

// directAPI calls the API's handlers with no server and no archiver. It bypasses the tokens, so a test can choose
// the scope itself.
type directAPI struct {
	ctx context.Context
	mux *http.ServeMux
}

func newDirectAPI(t *testing.T, databaseURL string) directAPI {
	t.Helper()
	db, err := store.Open(databaseURL, zerolog.Nop())
	must(t, err)
	t.Cleanup(db.Close)
	mux := http.NewServeMux()
	httpapi.Register(mux, db, &prices.Source{}, zerolog.Nop())
	return directAPI{ctx: t.Context(), mux: mux}
}

// withScope returns a copy that may see only these namespaces.
func (d directAPI) withScope(namespaces []string) directAPI {
	d.ctx = httpapi.WithScope(d.ctx, namespaces)
	return d
}

func (d directAPI) get(target string) (status int, body string) {
	answer := httptest.NewRecorder()
	d.mux.ServeHTTP(answer, httptest.NewRequestWithContext(d.ctx, http.MethodGet, target, nil))
	return answer.Code, answer.Body.String()
}
