package postgres

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/taskwire/taskwire/internal/embedded/tooldir"
)

const (
	oldestMajor = 15
	binVariable = "TASKWIRE_POSTGRES_BIN"
)

// usualPlaces are where packages put the server, off PATH. Keep the list in
// step with scripts/ensure-postgres.
var usualPlaces = []string{
	"/usr/lib/postgresql/*/bin",         // Debian, Ubuntu
	"/usr/pgsql-*/bin",                  // RHEL, Fedora
	"/usr/libexec/postgresql*",          // Alpine
	"/usr/local/pgsql/bin",              // built from source
	"/opt/homebrew/opt/postgresql*/bin", // Homebrew
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findBinaries returns the first directory with a server of the major version
// that wrote data, or of any supported one when want is 0.
func findBinaries(ctx context.Context, want int, data string) (string, error) {
	var others []string
	for _, dir := range candidates() {
		bin, major := inspect(ctx, dir)
		switch {
		case major == 0:
		case major == want, want == 0 && major >= oldestMajor:
			return bin, nil
		default:
			if other := fmt.Sprintf("%d in %s", major, bin); !slices.Contains(others, other) {
				others = append(others, other)
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}

	need := fmt.Sprintf("the private database needs the PostgreSQL server, version %d or later", oldestMajor)
	fix := "install it (`make run` does; or apt install postgresql, dnf install postgresql-server, brew install postgresql)"
	if want != 0 {
		need = fmt.Sprintf("%s needs the PostgreSQL %d server, which created it", data, want)
		fix = "install that version"
	}
	found := "none"
	if len(others) > 0 {
		found = "only " + strings.Join(others, ", ")
	}
	if dir := os.Getenv(binVariable); dir != "" {
		return "", fmt.Errorf("%s, and %s=%s has %s: point it at the directory of postgres and initdb, or unset it",
			need, binVariable, dir, found)
	}
	return "", fmt.Errorf("%s, and found %s: %s, or set %s to its bin directory", need, found, fix, binVariable)
}

// candidates lists directories, best first. One that was named stands alone,
// so that a typing mistake is not covered up.
func candidates() []string {
	if dir := os.Getenv(binVariable); dir != "" {
		return []string{dir}
	}
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, pattern := range usualPlaces {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches) // newest first
		dirs = append(dirs, matches...)
	}
	if tools := tooldir.Path(); tools != "" {
		dirs = append(dirs, filepath.Join(tools, "postgres", "bin"))
	}
	return dirs
}

// inspect returns where dir's server really is, past any links, and its major
// version. That is 0 when there is no server that runs, or no initdb beside it.
func inspect(ctx context.Context, dir string) (bin string, major int) {
	server, err := filepath.Abs(filepath.Join(dir, "postgres"))
	if err == nil {
		server, err = filepath.EvalSymlinks(server)
	}
	if err != nil {
		return "", 0
	}
	bin = filepath.Dir(server)
	if _, err := os.Stat(filepath.Join(bin, "initdb")); err != nil {
		return "", 0
	}
	out, _ := exec.CommandContext(ctx, server, "--version").Output()
	if match := versionPattern.FindSubmatch(out); match != nil {
		major, _ = strconv.Atoi(string(match[1]))
	}
	return bin, major
}
