package postgres

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const (
	// port only names the socket file. The URL spells it out to override PGPORT.
	port = "5432"
	// maxSocketPath is macOS's limit. Linux allows 107 bytes.
	maxSocketPath = 103
)

// socket is the directory in which the server listens.
type socket struct {
	dir string
	// temp is dir's parent when that was made for the purpose, else "".
	temp string
}

// newSocket prefers a place inside home, which keeps the URL the same from one
// run to the next, and falls back on a temporary directory.
func newSocket(home string) (socket, error) {
	s := socket{dir: filepath.Join(home, "run")}
	if !usable(s.dir) {
		// Not $TMPDIR, which can be as long or odd as home.
		temp, err := os.MkdirTemp("/tmp", "taskwire-pg-")
		if err != nil {
			return socket{}, fmt.Errorf("%s cannot hold a socket, nor can /tmp (%w); choose a shorter data directory", home, err)
		}
		s = socket{dir: filepath.Join(temp, "run"), temp: temp}
	}
	return s, emptyDir(s.dir)
}

// usable rules out long paths, and what Postgres or its clients read as a list.
func usable(dir string) bool {
	return len(dir+"/.s.PGSQL."+port) <= maxSocketPath && !strings.ContainsAny(dir, ",\"\n")
}

func (s socket) url(database string) string {
	// libpq does not read "+" as a space, and slashes are easier on the eye.
	host := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(s.dir))
	return "postgres://" + role + "@/" + database + "?host=" + host + "&port=" + port
}

func (s socket) remove() {
	if s.temp != "" {
		_ = os.RemoveAll(s.temp)
	}
}
