package rig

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

// Postgres is a server of the run's own, which syncs its commits.
type Postgres struct {
	t      *testing.T
	dir    string
	server *postgres.Server
}

func startPostgres(t *testing.T) *Postgres {
	// Not $TMPDIR: under a long path the socket would move at every start.
	dir, err := os.MkdirTemp("/tmp", "taskwire-chaos-pg-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	p := &Postgres{t: t, dir: dir}
	p.Start()
	t.Cleanup(func() { p.server.Stop() })
	return p
}

// Start returns when crash recovery is over.
func (p *Postgres) Start() {
	server, err := postgres.Start(p.t.Context(), postgres.Config{Dir: p.dir, Log: zerolog.Nop()})
	must(p.t, err)
	p.server = server
}

// Kill is kill -9 of the postmaster. Its backends exit when they notice.
func (p *Postgres) Kill() {
	text, err := os.ReadFile(filepath.Join(p.dir, "data", "postmaster.pid"))
	must(p.t, err)
	line, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(line)
	must(p.t, err)
	must(p.t, syscall.Kill(pid, syscall.SIGKILL))
	<-p.server.Done()
	p.server.Stop()
}

func (p *Postgres) socket() string {
	u, err := url.Parse(p.server.URL())
	must(p.t, err)
	return filepath.Join(u.Query().Get("host"), ".s.PGSQL."+u.Query().Get("port"))
}
