package archiver_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver"
)

// A limited token's answers must be the same whether or not another team exists, so that not even a count can leak.
func TestALimitedTokenLearnsNothingOfAnotherTeam(t *testing.T) {
	const (
		operatorToken = "reads-every-namespace"
		teamToken     = "reads-only-namespace-ml"
	)
	h := newHarness(t)
	tokensFile := filepath.Join(t.TempDir(), "tokens.yaml")
	tokens := "tokens: [{name: ml, secret: " + teamToken + ", namespaces: [ml]}]"
	must(t, os.WriteFile(tokensFile, []byte(tokens), 0o600))
	r := h.startWith(archiver.Config{
		DatabaseURL: h.databaseURL,
		Access:      archiver.Access{Token: operatorToken, TokensFile: tokensFile},
	})
	operator := newOpenAPIClient(r, operatorToken)
	team := newOpenAPIClient(r, teamToken)
	requests := slices.Concat(team.requestsFor("ml"), team.requestsFor("rival"))

	h.publishSharedNode()
	h.publishTeam("ml")
	h.publishNodeAlert(events.AlertOpened, "ml")
	h.awaitArchived()
	operatorBefore := operator.comparableAnswers(requests)
	teamBefore := team.comparableAnswers(requests)
	team.wantAllRequestsAnswered("ml")

	h.publishTeam("rival")
	h.publishNodeAlert(events.AlertUpdated, "ml", "rival")
	h.awaitArchived()
	for request, after := range team.comparableAnswers(requests) {
		if before := teamBefore[request]; after != before {
			t.Errorf("GET %s changed from\n%s\nto\n%s", request.target, before, after)
		}
	}

	// That proves something only of the routes on which the other team can be seen at all.
	// The route of changes is exempt, because it has nothing but the revision.
	showsOtherTeam := map[string]bool{api.ChangesPath: true}
	for request, after := range operator.comparableAnswers(requests) {
		if after != operatorBefore[request] {
			showsOtherTeam[request.route] = true
		}
	}
	for _, route := range team.routes() {
		if !showsOtherTeam[route] {
			t.Errorf("%s does not show the other team even to the operator, so nothing was tested", route)
		}
	}

	// A token that is not configured gets the web page's files, but no data.
	unknown := team
	unknown.token = "a-token-that-nobody-has"
	for _, route := range unknown.routes() {
		if status, _ := unknown.get(apiRequest{route: route, target: route}); status != http.StatusUnauthorized {
			t.Errorf("%s answers an unknown token with %d", route, status)
		}
	}
	for _, path := range []string{"/", "/tasks/task-ml", "/static/app.js"} {
		if status, _ := unknown.getRaw(path); status != http.StatusOK {
			t.Errorf("%s, which must load to ask for a token, answers %d", path, status)
		}
	}
}

// comparableAnswers returns each request's answer as text, without the parts that change with every write or with
// the clock.
func (c openAPIClient) comparableAnswers(requests []apiRequest) map[apiRequest]string {
	c.t.Helper()
	answers := map[apiRequest]string{}
	for _, request := range requests {
		_, answer := c.get(request)
		// These fields say only that something has been written.
		delete(answer, "position")
		delete(answer, "revision")
		delete(answer, "clusters")
		// A cursor can hold the time of the request, so keep only whether there is one.
		if next, _ := answer["next"].(string); next != "" {
			answer["next"] = "more"
		}
		answers[request] = fmt.Sprint(answer)
	}
	return answers
}
