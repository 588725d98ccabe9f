package testenv

import (
	"os"
	"sync"

	"github.com/taskwire/taskwire/internal/embedded/child"
)

// sweep gives the shared Postgres time to shut down before its files go.
const sweep = `
for _ in 1 2 3 4 5 6 7 8 9 10; do
	[ -e "$1/postgres/data/postmaster.pid" ] || break
	sleep 1
done
rm -rf "$1"`

// scratch returns a directory for what the tests of one process share. It is
// removed after the process ends, so that no package needs a TestMain.
var scratch = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "taskwire-test-")
	if err != nil {
		return "", err
	}
	_, err = child.AtExit(sweep, dir)
	return dir, err
})
