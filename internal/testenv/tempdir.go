package testenv

import (
	"os"
	"sync"

	"github.com/taskwire/taskwire/internal/embedded/child"
)

// removeDirScript removes the directory $1. It first waits up to ten seconds for the shared Postgres to shut down.
const removeDirScript = `
for _ in 1 2 3 4 5 6 7 8 9 10; do
	[ -e "$1/postgres/data/postmaster.pid" ] || break
	sleep 1
done
rm -rf "$1"`

// sharedTempDir returns a directory for what the tests of one process share: the binary and the Postgres server.
// A shell removes it after the process ends, so that no package needs a TestMain.
var sharedTempDir = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "taskwire-test-")
	if err != nil {
		return "", err
	}
	_, err = child.AtExit(removeDirScript, dir)
	return dir, err
})
