package openapi

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "rewrite openapi.json")

// object is a JSON object in the OpenAPI document.
type object = map[string]any

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheDocumentFollowsItsSources(t *testing.T) {
	want := generateDocument(t)
	if *update {
		must(t, os.WriteFile("openapi.json", want, 0o644))
		document = want // The other tests must see the new one, not the embedded one.
		return
	}
	if !bytes.Equal(document, want) {
		t.Error("openapi.json is stale: run go test ./services/archiver/internal/openapi -update")
	}
}

// generateDocument returns what openapi.json should hold: routes.yaml, with the
// schemas of the answers added, and the shared error responses on every route.
func generateDocument(t *testing.T) []byte {
	routes, err := os.ReadFile("routes.yaml")
	must(t, err)
	var doc object
	must(t, yaml.Unmarshal(routes, &doc))

	components := doc["components"].(object)
	components["schemas"] = answerSchemas(t)
	for _, pathItem := range doc["paths"].(object) {
		operation := pathItem.(object)["get"].(object)
		responses := operation["responses"].(object)
		for status := range components["responses"].(object) {
			responses[status] = object{"$ref": "#/components/responses/" + status}
		}
	}

	generated, err := json.MarshalIndent(doc, "", "  ")
	must(t, err)
	return append(generated, '\n')
}
