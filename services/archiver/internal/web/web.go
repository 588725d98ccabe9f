// Package web serves the archiver's page: index.html and the files under static/,
// whose entry point is static/app.js.
//
// The files are the same for everyone and hold no records, so they need no token.
// The page asks the API for records, with the reader's token.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

//go:embed index.html static
var files embed.FS

// contentSecurityPolicy lets the page load its own files and call its own origin,
// and nothing else. It requires Trusted Types and allows no policy for them, so the
// browser refuses to parse any string as markup.
const contentSecurityPolicy = "default-src 'none'; " +
	"script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// viewRoutes all serve index.html. They are the paths that static/app.js can draw.
var viewRoutes = []string{"/{$}", "/tasks", "/tasks/{id}", "/nodes", "/nodes/{name}", "/usage", "/alerts", "/events"}

// contentTypes is used instead of the system's MIME table, which can give
// JavaScript a type that browsers refuse for modules.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Register adds the page's routes. They lack basePath, which the caller takes off each request, but the page's links
// have it. With demo set, every view says that its cluster is simulated.
func Register(mux *http.ServeMux, basePath string, demo bool) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(name)
		if err != nil {
			return err
		}

		routes := []string{"/" + name}
		if name == "index.html" {
			routes = withTrailingSlashes(viewRoutes)
			content = addBasePath(content, basePath)
			if demo {
				content = showDemoBanner(content)
			}
		}
		for _, route := range routes {
			mux.Handle("GET "+route, serveFile(content, contentTypes[path.Ext(name)]))
		}
		return nil
	})
}

// withTrailingSlashes adds "/tasks/" to "/tasks", and so on. static/app.js takes the slash off again.
func withTrailingSlashes(routes []string) []string {
	all := slices.Clone(routes)
	for _, route := range routes {
		if !strings.HasSuffix(route, "/{$}") {
			all = append(all, route+"/{$}")
		}
	}
	return all
}

// addBasePath puts the prefix before every attribute that is a path. The scripts learn it from their own address.
func addBasePath(html []byte, basePath string) []byte {
	return bytes.ReplaceAll(html, []byte(`="/`), []byte(`="`+basePath+`/`))
}

func showDemoBanner(html []byte) []byte {
	return bytes.Replace(html, []byte(`id="demo" hidden`), []byte(`id="demo"`), 1)
}

// serveFile makes the browser ask each time whether its copy is current, so that
// an upgrade never leaves it with a mix of old and new modules.
func serveFile(content []byte, contentType string) http.HandlerFunc {
	etag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", contentType)
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}
