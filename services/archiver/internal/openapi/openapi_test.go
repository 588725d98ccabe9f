package openapi

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/rs/zerolog"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/httpapi"
)

var update = flag.Bool("update", false, "rewrite openapi.json")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheDocumentFollowsItsSources(t *testing.T) {
	written, err := os.ReadFile("routes.yaml")
	must(t, err)
	var doc object
	must(t, yaml.Unmarshal(written, &doc))
	components := doc["components"].(object)
	components["schemas"] = answerSchemas(t)
	for _, item := range doc["paths"].(object) {
		responses := item.(object)["get"].(object)["responses"].(object)
		for status := range components["responses"].(object) {
			responses[status] = object{"$ref": "#/components/responses/" + status}
		}
	}
	want, err := json.MarshalIndent(doc, "", "  ")
	must(t, err)
	if want = append(want, '\n'); *update {
		must(t, os.WriteFile("openapi.json", want, 0o644))
		document = want
	} else if !bytes.Equal(document, want) {
		t.Error("openapi.json is stale: run go test ./services/archiver/internal/openapi -update")
	}
}

// router notes the routes that it is given.
type router struct {
	http.ServeMux
	paths []string
}

func (r *router) Handle(pattern string, handler http.Handler) {
	r.ServeMux.Handle(pattern, handler)
	if !strings.HasSuffix(pattern, "/") { // That one refuses what no other takes.
		r.paths = append(r.paths, strings.TrimPrefix(pattern, "GET "))
	}
}

var listed = regexp.MustCompile(`(?:use|one of) (.*?)(?:, or several.*)?$`)

// offered makes a request that is refused before any query, and returns what the refusal offers instead.
func (r *router) offered(t *testing.T, target string) (words []string) {
	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	var refusal api.Error
	if must(t, json.Unmarshal(w.Body.Bytes(), &refusal)); w.Code != http.StatusBadRequest {
		t.Errorf("%s: %d %s", target, w.Code, w.Body)
	}
	if found := listed.FindStringSubmatch(refusal.Message); found != nil {
		words = strings.Split(found[1], ", ")
	}
	return words
}

func TestTheDocumentHasExactlyTheRealRoutesParametersAndChoices(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromData(document)
	must(t, err)
	must(t, doc.Validate(t.Context()))
	same := func(what string, documented, real []string) {
		t.Helper()
		slices.Sort(documented)
		if slices.Sort(real); !slices.Equal(documented, real) {
			t.Errorf("%s: the document has %q, and the server %q", what, documented, real)
		}
	}
	var real router
	httpapi.Register(&real, nil, zerolog.Nop())
	same("routes", slices.Collect(maps.Keys(doc.Paths.Map())), real.paths)
	for path, item := range doc.Paths.Map() {
		var names []string
		for _, ref := range item.Get.Parameters {
			p, schema := ref.Value, ref.Value.Schema.Value
			if p.In == openapi3.ParameterInQuery {
				names = append(names, p.Name)
			}
			if schema.Items != nil {
				schema = schema.Items.Value
			}
			var choices []string
			for _, choice := range schema.Enum {
				choices = append(choices, choice.(string))
			}
			if choices != nil {
				same(path+" "+p.Name, choices, real.offered(t, path+"?"+p.Name+"=nonsense"))
			}
		}
		same(path, names, real.offered(t, path+"?nonsense=1"))
	}
}
