package archiver

import (
	"net/http"

	"github.com/taskwire/taskwire/services/archiver/internal/access"
)

// mountUnder serves the site, which is the page and the API, under a prefix of root. The site sees its paths without
// the prefix, so none of its routes needs to know of it.
func mountUnder(root *http.ServeMux, basePath string, site http.Handler, guard *access.Guard) {
	if basePath == "" {
		root.Handle("/", site)
		return
	}

	// A ServeMux redirects "/api" to "/api/". These are all of the site's subtrees, so that root makes each such
	// redirect, and keeps the prefix in it.
	for _, subtree := range []string{"/", "/api/", "/api/v1/"} {
		root.Handle(basePath+subtree, http.StripPrefix(basePath, site))
	}

	// The process serves these at the root. A load balancer may know only the prefix, so they are under it too.
	// There the metrics are guarded, since every team can reach the prefix.
	asAtRoot := http.StripPrefix(basePath, root)
	root.Handle("GET "+basePath+"/healthz", asAtRoot)
	root.Handle("GET "+basePath+"/readyz", asAtRoot)
	root.Handle("GET "+basePath+"/metrics", guard.Everything(asAtRoot))

	root.Handle("GET /{$}", http.RedirectHandler(basePath+"/", http.StatusFound))
	root.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the page and the API are under "+basePath+"/, and a proxy must leave that prefix in the path",
			http.StatusNotFound)
	})
}
