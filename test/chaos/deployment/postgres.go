package deployment

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/embedded/postgres"
)

// Postgres is a server that only this test uses. It syncs its commits to disk, so they survive when it is killed.
type Postgres struct {
	t      *testing.T
	dir    string
	server *postgres.Server
}

func startPostgres(t *testing.T) *Postgres {
	// $TMPDIR may be too long for a socket's path. The socket would then be put somewhere new at every start, where the
	// proxies would not find it.
	dir, err := os.MkdirTemp("/tmp", "taskwire-chaos-pg-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	p := &Postgres{t: t, dir: dir}
	p.Start()
	t.Cleanup(func() { p.server.Stop() })
	return p
}

// Start starts the server on the data that it had, and returns when crash recovery is over.
func (p *Postgres) Start() {
	server, err := postgres.Start(p.t.Context(), postgres.Config{Dir: p.dir, Log: zerolog.Nop()})
	must(p.t, err)
	p.server = server
}

// Kill sends SIGKILL to the postmaster, and waits for it to exit. Its backends exit when they notice.
func (p *Postgres) Kill() {
	pidFile, err := os.ReadFile(filepath.Join(p.dir, "data", "postmaster.pid"))
	must(p.t, err)
	firstLine, _, _ := strings.Cut(string(pidFile), "\n")
	pid, err := strconv.Atoi(firstLine)
	must(p.t, err)

	must(p.t, syscall.Kill(pid, syscall.SIGKILL))
	<-p.server.Done()
	p.server.Stop()
}

// directURL is for the test's own connections, which go through no proxy.
func (p *Postgres) directURL() string { return p.server.URL() }

func (p *Postgres) socketPath() string {
	parsed, err := url.Parse(p.directURL())
	must(p.t, err)
	query := parsed.Query()
	return filepath.Join(query.Get("host"), ".s.PGSQL."+query.Get("port"))
}
