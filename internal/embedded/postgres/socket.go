package postgres

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const (
	// port is used only in the name of the socket. The URL includes it, so that a client does
	// not take another from PGPORT.
	port       = "5432"
	socketName = ".s.PGSQL." + port
	// maxSocketPathBytes is the limit on macOS. Linux allows 107.
	maxSocketPathBytes = 103
)

// socketDir is the directory that holds the server's Unix socket.
type socketDir struct {
	path string
	// tempParent is set if path is inside a temporary directory, which we must remove.
	tempParent string
}

// create makes the directory. After a restart it is in the same place as before, so that the URL stays the same.
func (s *socketDir) create(dir string) (err error) {
	if s.path == "" {
		*s, err = newSocketDir(dir)
		return err
	}
	return makeEmptyDir(s.path)
}

// newSocketDir creates a directory for the socket. It prefers one inside dir, which keeps the
// URL the same from one run to the next. If that path will not do, it uses a temporary one.
func newSocketDir(dir string) (socketDir, error) {
	socket := socketDir{path: filepath.Join(dir, "run")}
	if !canHoldSocket(socket.path) {
		// We avoid $TMPDIR, which can be as long or as odd as dir.
		temp, err := os.MkdirTemp("/tmp", "taskwire-pg-")
		if err != nil {
			return socketDir{}, fmt.Errorf("%s cannot hold a socket, nor can /tmp (%w); "+
				"choose a shorter data directory", dir, err)
		}
		socket = socketDir{path: filepath.Join(temp, "run"), tempParent: temp}
	}
	return socket, makeEmptyDir(socket.path)
}

// canHoldSocket rules out a path that is too long, and one that Postgres or its clients would
// parse as a list of paths.
func canHoldSocket(dir string) bool {
	fits := len(dir+"/"+socketName) <= maxSocketPathBytes
	looksLikeList := strings.ContainsAny(dir, ",\"\n")
	return fits && !looksLikeList
}

// url returns the connection string for one of the server's databases.
func (s socketDir) url(database string) string {
	host := url.QueryEscape(s.path)
	host = strings.ReplaceAll(host, "+", "%20") // libpq does not read "+" as a space.
	host = strings.ReplaceAll(host, "%2F", "/") // This only makes the URL easier to read.
	return "postgres://" + superuser + "@/" + database + "?host=" + host + "&port=" + port
}

func (s socketDir) removeIfTemporary() {
	if s.tempParent != "" {
		_ = os.RemoveAll(s.tempParent)
	}
}
