package archiver_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestEveryAnswerIsAsDocumented(t *testing.T) {
	h := newHarness(t)
	proxy := h.startPostgresProxy()
	r := h.startOn(proxy.url)
	client := newOpenAPIClient(r, "")
	wantOnEveryRoute := func(query string, want int) {
		t.Helper()
		for _, route := range client.routes() {
			path := strings.Replace(route, "{number}", "1", 1)
			status, answer := client.get(apiRequest{route: route, target: path + query})
			// The placeholder "{id}" is sent as it is, and no record has that id.
			hasPlaceholder := strings.Contains(route, "{")
			if want == http.StatusOK && hasPlaceholder && status == http.StatusNotFound {
				continue
			}
			if status != want {
				t.Errorf("GET %s%s: %d %v, want %d", route, query, status, answer, want)
			}
		}
	}

	// The archive is still empty.
	r.awaitReady()
	wantOnEveryRoute("", http.StatusOK)

	h.publishSharedNode()
	h.publishTeam("ml")
	h.publishNodeAlert(events.AlertOpened, "ml")
	h.awaitArchived()
	client.wantAllRequestsAnswered("ml")
	wantOnEveryRoute("?nonsense=1", http.StatusBadRequest)

	proxy.stop()
	wantOnEveryRoute("", http.StatusServiceUnavailable)
}
