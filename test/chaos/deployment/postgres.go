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

const postgresLogName = "postgres"

// Postgres is a server that only this test uses. It syncs its commits to disk, so they survive when it is killed.
type Postgres struct {
	t      *testing.T
	dir    string
	log    zerolog.Logger
	server *postgres.Server
}

func startPostgres(t *testing.T, logDir string) *Postgres {
	// $TMPDIR may be too long for a socket's path. The socket would then be put somewhere new at every start, where the
	// proxies would not find it.
	dir, err := os.MkdirTemp("/tmp", "taskwire-chaos-pg-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	log := openLog(t, logDir, postgresLogName)
	t.Cleanup(func() { _ = log.Close() })

	p := &Postgres{t: t, dir: dir, log: zerolog.New(log).With().Timestamp().Logger()}
	p.Start()
	t.Cleanup(func() { p.server.Stop() })
	return p
}

// Start starts the server on the data that it had, and returns when crash recovery is over.
func (p *Postgres) Start() {
	server, err := postgres.Start(p.t.Context(), postgres.Config{Dir: p.dir, Log: p.log})
	must(p.t, err)
	p.server = server
}

// Kill sends SIGKILL to the postmaster, and waits for it to exit. Its backends exit when they notice.
func (p *Postgres) Kill() {
	must(p.t, syscall.Kill(p.pid(), syscall.SIGKILL))
	<-p.server.Done()
	p.server.Stop()
}

// pid returns the postmaster's process id.
func (p *Postgres) pid() int {
	pidFile, err := os.ReadFile(filepath.Join(p.dir, "data", "postmaster.pid"))
	must(p.t, err)
	firstLine, _, _ := strings.Cut(string(pidFile), "\n")
	pid, err := strconv.Atoi(firstLine)
	must(p.t, err)
	return pid
}

// directURL is for the test's own connections, which go through no proxy.
func (p *Postgres) directURL() string { return p.server.URL() }

func (p *Postgres) socketPath() string {
	parsed, err := url.Parse(p.directURL())
	must(p.t, err)
	query := parsed.Query()
	return filepath.Join(query.Get("host"), ".s.PGSQL."+query.Get("port"))
}
