package archiver_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/openapi"
)

// openAPIClient calls a replica, and checks each answer against the OpenAPI document that the replica serves.
// It also makes up its requests from that document, so a new route or parameter is tested at once.
type openAPIClient struct {
	t       *testing.T
	baseURL string
	token   string
	// header is sent with every request.
	header http.Header
	doc    *openapi3.T
}

// apiRequest is a GET of a documented route.
type apiRequest struct {
	// route is the path as the document has it, such as "/api/v1/tasks/{id}".
	route string
	// target is the path and query to send.
	target string
}

func newOpenAPIClient(r *replica, token string) openAPIClient {
	r.t.Helper()
	c := openAPIClient{t: r.t, baseURL: r.url, token: token}
	_, served := c.getRaw(openapi.Path)
	doc, err := openapi3.NewLoader().LoadFromData(served)
	must(r.t, err)
	// The document allows fields that it does not describe, but in these tests such a field is an error.
	for _, schema := range doc.Components.Schemas {
		schema.Value.WithoutAdditionalProperties()
	}
	c.doc = doc
	return c
}

// routes leaves out the event stream, whose answer has no end. It has tests of its own, in follow_*_test.go.
func (c openAPIClient) routes() []string {
	return slices.DeleteFunc(c.doc.Paths.InMatchingOrder(), func(route string) bool { return route == api.StreamPath })
}

// getRaw sends a GET with the client's token, and does not check the answer.
func (c openAPIClient) getRaw(target string) (status int, body []byte) {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.baseURL+target, nil)
	must(c.t, err)
	maps.Copy(req.Header, c.header)
	req.Header.Set("Authorization", "Bearer "+c.token)
	resp, err := http.DefaultClient.Do(req)
	must(c.t, err)
	defer func() { _ = resp.Body.Close() }()
	body, err = io.ReadAll(resp.Body)
	must(c.t, err)
	return resp.StatusCode, body
}

// get sends a request, and checks that the answer's status and body are as documented.
func (c openAPIClient) get(request apiRequest) (status int, answer map[string]any) {
	c.t.Helper()
	status, body := c.getRaw(request.target)
	documented := c.doc.Paths.Value(request.route).Get.Responses.Status(status)
	if documented == nil {
		c.t.Fatalf("GET %s: %d is not documented: %s", request.target, status, body)
	}
	if status == http.StatusOK && strings.Contains(request.target, "format=csv") {
		return status, map[string]any{"csv": string(body)}
	}

	must(c.t, json.Unmarshal(body, &answer))
	schema := documented.Value.Content.Get("application/json").Schema.Value
	if err := schema.VisitJSON(answer); err != nil {
		c.t.Errorf("GET %s: %.300s", request.target, err)
	}
	return status, answer
}

// wantAllRequestsAnswered checks that all of a team's requests succeed, and that every list has items for some of them.
func (c openAPIClient) wantAllRequestsAnswered(team string) {
	c.t.Helper()
	itemsByRoute := map[string]int{}
	for _, request := range c.requestsFor(team) {
		status, answer := c.get(request)
		if status != http.StatusOK {
			c.t.Errorf("GET %s: %d %v", request.target, status, answer)
		}
		if items, isList := answer["items"].([]any); isList {
			itemsByRoute[request.route] += len(items)
		}
	}
	for route, items := range itemsByRoute {
		if items == 0 {
			c.t.Errorf("%s listed nothing, so its items were not checked", route)
		}
	}
}

// requestsFor returns requests about the records that publishTeam gives a team. For each route there is one with no
// filter, and one for each of the valuesToTry of each parameter.
func (c openAPIClient) requestsFor(team string) []apiRequest {
	placeholders := strings.NewReplacer("{id}", "task-"+team, "{number}", "1", "{uid}", team+"-0", "{name}", "gpu-17")
	var requests []apiRequest
	for _, route := range c.routes() {
		path := placeholders.Replace(route)
		parameters := c.doc.Paths.Value(route).Get.Parameters

		baseQuery := url.Values{}
		if parameters.GetByInAndName(openapi3.ParameterInQuery, "until") != nil {
			// The default is the present, which would make the answers change with the clock.
			baseQuery.Set("until", rfc3339(teamMinute(60)))
		}
		requests = append(requests, apiRequest{route: route, target: path + "?" + baseQuery.Encode()})

		for _, parameter := range parameters {
			for _, value := range valuesToTry(parameter.Value, team) {
				query := maps.Clone(baseQuery)
				query.Set(parameter.Value.Name, fmt.Sprint(value))
				requests = append(requests, apiRequest{route: route, target: path + "?" + query.Encode()})
			}
		}
	}
	return requests
}

// valuesToTry returns the values of a parameter that find a team's records, and all of those in its enum.
// If there are none, it returns the parameter's documented example.
func valuesToTry(parameter *openapi3.Parameter, team string) []any {
	if parameter.In == openapi3.ParameterInPath {
		return nil
	}
	matchingValues := map[string][]any{
		"namespace": {team},
		"user":      {team},
		"q":         {team},
		"task":      {"task-" + team},
		"name":      {"task-" + team, "gpu-17"},
		"match":     {team + "-0"},
		"selector":  {"team=" + team, "team"},
		"since":     {rfc3339(teamMinute(10))},
		"until":     {rfc3339(teamMinute(40))},
		"at":        {rfc3339(teamMinute(10))},
		"by":        {"cluster,user,kind,day", "cause,fault", "task,month", "label:team,model"},
		"limit":     {1},
		"after":     {1},
	}
	schema := parameter.Schema.Value
	if schema.Items != nil {
		schema = schema.Items.Value // The parameter is a list, so the enum is that of its items.
	}
	values := slices.Concat(matchingValues[parameter.Name], schema.Enum)
	if len(values) == 0 && parameter.Example != nil {
		return []any{parameter.Example}
	}
	return values
}
