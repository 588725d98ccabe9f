// Package web serves the archiver's page. Its files are the same for everyone and
// hold no records: the page asks the API for those, with the reader's token.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed index.html static
var files embed.FS

// policy lets the page load its own files and ask its own origin, and nothing else.
// With Trusted Types and no policy for them, the browser refuses to parse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// views are the paths that static/app.js knows.
var views = []string{"/{$}", "/tasks", "/tasks/{id}", "/nodes", "/usage", "/alerts", "/events"}

// contentTypes does not leave it to the system's table, which can be wrong about modules.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Register adds the page's routes. With demo set, every view says that its cluster is simulated.
func Register(mux *http.ServeMux, demo bool) error {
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
			if routes = views; demo {
				content = bytes.Replace(content, []byte(`id="demo" hidden`), []byte(`id="demo"`), 1)
			}
		}
		for _, route := range routes {
			mux.Handle("GET "+route, serve(content, contentTypes[path.Ext(name)]))
		}
		return nil
	})
}

// serve has the browser ask each time whether its copy is current, so that an
// upgrade never leaves it with a mix of old and new modules.
func serve(content []byte, contentType string) http.HandlerFunc {
	tag := fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", contentType)
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", tag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}
