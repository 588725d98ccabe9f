// Package openapi serves the description of the archiver's HTTP API.
//
// Do not edit openapi.json. `go test -update` generates it from routes.yaml, which
// describes the routes, and from the Go types of the answers and their comments.
package openapi

import (
	_ "embed"
	"net/http"
)

// Path is where the document is served.
const Path = "/api/v1/openapi.json"

//go:embed openapi.json
var document []byte

// Serve sends the document.
func Serve(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(document) // It fails only if the client has gone.
}
