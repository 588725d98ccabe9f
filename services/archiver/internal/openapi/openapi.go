// Package openapi serves the description of the archiver's HTTP API.
//
// Do not edit openapi.json. `go test -update` generates it from routes.yaml, which
// describes the routes, and from the Go types of the answers and their comments.
package openapi

import (
	_ "embed"
	"fmt"
	"net/http"
)

// Path is where the document is served.
const Path = "/api/v1/openapi.json"

//go:embed openapi.json
var document []byte

// Handler sends the document. A base path becomes its server, which a client puts before every route.
func Handler(basePath string) http.HandlerFunc {
	served := document
	if basePath != "" {
		afterOpeningBrace := document[1:]
		served = fmt.Appendf(nil, "{\n  \"servers\": [{\"url\": %q}],%s", basePath, afterOpeningBrace)
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(served) // It fails only if the client has gone.
	}
}
