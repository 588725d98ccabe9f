package openapi

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/httpapi"
)

// The server answers a wrong parameter with a list of the right ones, and a wrong
// value likewise. This test compares those lists with the document. Such requests
// are refused before any query, so it needs no database.
func TestTheDocumentHasExactlyTheRealRoutesParametersAndChoices(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromData(document)
	must(t, err)
	must(t, doc.Validate(t.Context()))
	var server recordingMux
	httpapi.Register(&server, nil, nil, zerolog.Nop())
	httpapi.RegisterStream(&server, nil, nil, zerolog.Nop())

	wantSame(t, "routes", slices.Collect(maps.Keys(doc.Paths.Map())), server.paths)
	for path, pathItem := range doc.Paths.Map() {
		var queryParams []string
		for _, ref := range pathItem.Get.Parameters {
			param := ref.Value
			if param.In == openapi3.ParameterInQuery {
				queryParams = append(queryParams, param.Name)
			}
			if choices := documentedChoices(param); choices != nil {
				wantSame(t, path+" "+param.Name, choices, server.suggestions(t, path+"?"+param.Name+"=nonsense"))
			}
		}
		wantSame(t, path, queryParams, server.suggestions(t, path+"?nonsense=1"))
	}
}

// documentedChoices returns the values that a parameter allows, or nil if it allows any.
func documentedChoices(param *openapi3.Parameter) []string {
	schema := param.Schema.Value
	if schema.Items != nil {
		schema = schema.Items.Value
	}
	var choices []string
	for _, choice := range schema.Enum {
		choices = append(choices, choice.(string))
	}
	return choices
}

// wantSame compares two lists, in any order.
func wantSame(t *testing.T, what string, documented, served []string) {
	t.Helper()
	slices.Sort(documented)
	slices.Sort(served)
	if !slices.Equal(documented, served) {
		t.Errorf("%s: the document has %q, and the server %q", what, documented, served)
	}
}

// recordingMux is a ServeMux that remembers the paths of its routes.
type recordingMux struct {
	http.ServeMux
	paths []string
}

func (m *recordingMux) Handle(pattern string, handler http.Handler) {
	m.ServeMux.Handle(pattern, handler)
	isCatchAll := strings.HasSuffix(pattern, "/")
	if !isCatchAll {
		m.paths = append(m.paths, strings.TrimPrefix(pattern, "GET "))
	}
}

// suggestionList finds the list in "is not known: use a, b" and in "must be one of a, b".
var suggestionList = regexp.MustCompile(`(?:use|one of) (.*?)(?:, or several.*)?$`)

// suggestions makes a request that must be refused, and returns what the error suggests instead.
func (m *recordingMux) suggestions(t *testing.T, target string) []string {
	t.Helper()
	response := httptest.NewRecorder()
	m.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
	if response.Code != http.StatusBadRequest {
		t.Errorf("%s: %d %s", target, response.Code, response.Body)
	}

	var apiErr api.Error
	must(t, json.Unmarshal(response.Body.Bytes(), &apiErr))
	match := suggestionList.FindStringSubmatch(apiErr.Message)
	if match == nil {
		return nil
	}
	return strings.Split(match[1], ", ")
}
