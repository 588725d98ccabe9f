package archiver_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver"
)

const (
	basePath = "/tools/taskwire"

	operatorSecret = "reads-every-namespace"
	mlSecret       = "reads-only-namespace-ml"
	bothSecret     = "reads-namespaces-ml-and-data"

	tokensAndGroups = `
tokens:
- {name: operator, secret: ` + operatorSecret + `}
- {name: ml, secret: ` + mlSecret + `, namespaces: [ml]}
- {name: both, secret: ` + bothSecret + `, namespaces: [ml, data]}
groups:
- {name: learners, namespaces: [ml]}
- {name: analysts, namespaces: [data]}
- {name: admins}
`
)

// startBehindProxy starts an archiver under basePath, which takes the test for its proxy.
func (h *harness) startBehindProxy() (r *replica, tokensFile string) {
	tokensFile = filepath.Join(h.t.TempDir(), "tokens.yaml")
	must(h.t, os.WriteFile(tokensFile, []byte(tokensAndGroups), 0o600))
	r = h.startWith(archiver.Config{
		DatabaseURL: h.databaseURL,
		BasePath:    basePath,
		Access: archiver.Access{
			TokensFile:        tokensFile,
			ProxyHeader:       "X-Forwarded-User",
			ProxyGroupsHeader: "X-Forwarded-Groups",
			ProxyAddresses:    []string{"127.0.0.1"},
		},
	})
	r.url += basePath
	return r, tokensFile
}

// asMemberOf returns a client with no token, which sends what the proxy would for a person in some groups.
func (c openAPIClient) asMemberOf(groups string) openAPIClient {
	c.token = ""
	c.header = http.Header{"X-Forwarded-User": {"ada"}, "X-Forwarded-Groups": {groups}}
	return c
}

// TestALimitedTokenLearnsNothingOfAnotherTeam shows that a token's limit holds, so it is enough that a person
// gets the same answers as the token for the same namespaces.
func TestGroupsAndTheBasePathHoldOnEveryRoute(t *testing.T) {
	h := newHarness(t)
	r, _ := h.startBehindProxy()
	h.publishSharedNode()
	for _, team := range []string{"ml", "data", "rival"} {
		h.publishTeam(team)
	}
	h.publishNodeAlert(events.AlertOpened, "ml", "data", "rival")
	h.awaitArchived()

	client := newOpenAPIClient(r, operatorSecret)
	if servers := client.doc.Servers; len(servers) != 1 || servers[0].URL != basePath {
		t.Errorf("the document's servers are %v, want only %s", servers, basePath)
	}
	client.asMemberOf("learners").wantAllRequestsAnswered("ml")

	requests := firstOfEachRoute(client.requestsFor("data"))
	requests = append(requests, firstOfEachRoute(client.requestsFor("rival"))...)
	sameAsToken := map[string]string{
		"learners":                 mlSecret,
		"staff,learners, analysts": bothSecret,
		"learners,admins":          operatorSecret,
	}
	for groups, secret := range sameAsToken {
		client.token = secret
		want := client.comparableAnswers(requests)
		for request, got := range client.asMemberOf(groups).comparableAnswers(requests) {
			if got != want[request] {
				t.Errorf("GET %s for %s gave\n%s\nwant\n%s", request.target, groups, got, want[request])
			}
		}
	}

	for _, route := range client.routes() {
		status, answer := client.asMemberOf("staff").get(apiRequest{route: route, target: route})
		if status != http.StatusForbidden || !strings.Contains(fmt.Sprint(answer["error"]), "your groups: staff") {
			t.Errorf("%s answers a person in no group with %d %v", route, status, answer)
		}
	}
}

// firstOfEachRoute returns the requests that have no filter.
func firstOfEachRoute(requests []apiRequest) []apiRequest {
	return slices.CompactFunc(requests, func(a, b apiRequest) bool { return a.route == b.route })
}

func TestAStreamKeepsToItsGroupsAndEndsWhenTheyChange(t *testing.T) {
	h := newHarness(t)
	r, tokensFile := h.startBehindProxy()
	r.awaitReady()
	followAs := func(groups string) *follower {
		return r.follow("", "X-Forwarded-User: ada", "X-Forwarded-Groups: "+groups)
	}
	publishTaskOf := func(team string) (name string) {
		task := job("task-" + team)
		h.publishAtMinute(1, team, events.TaskRunning, events.Data{Task: task})
		return task.Name
	}

	followAs("staff").wantRefusal(http.StatusForbidden, "in no group")
	withdrawn, narrowed, kept := followAs("analysts"), followAs("learners,analysts"), followAs("learners")
	publishTaskOf("rival")
	ofML, ofData := publishTaskOf("ml"), publishTaskOf("data")
	withdrawn.want(ofData)
	narrowed.want(ofML + " " + ofData)
	kept.want(ofML)

	must(t, os.WriteFile(tokensFile, []byte("groups: [{name: learners, namespaces: [ml]}]"), 0o600))
	withdrawn.want("<Forbidden> <end>")
	narrowed.want("<Forbidden> <end>")
	kept.want(publishTaskOf("ml"))
}
