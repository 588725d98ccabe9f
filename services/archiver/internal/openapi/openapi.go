// Package openapi serves the API's description. openapi.json is made from
// routes.yaml and the answers' Go types by `go test -update`.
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
