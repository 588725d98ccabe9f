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
	oldestSupportedMajor = 15
	// binDirVariable lets the user name the directory that holds postgres and initdb.
	binDirVariable = "TASKWIRE_POSTGRES_BIN"
)

// usualBinDirs are where packages put the server, which is often not on PATH. Keep the list
// the same as the one in scripts/ensure-postgres.
var usualBinDirs = []string{
	"/usr/lib/postgresql/*/bin",         // Debian, Ubuntu
	"/usr/pgsql-*/bin",                  // RHEL, Fedora
	"/usr/libexec/postgresql*",          // Alpine
	"/usr/local/pgsql/bin",              // built from source
	"/opt/homebrew/opt/postgresql*/bin", // Homebrew
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

// versionPattern finds the major version in the output of postgres --version.
var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findBinDir returns the first directory with a server that can run dataDir. dataMajor is the
// version that created dataDir, or noVersion if it does not exist yet.
func findBinDir(ctx context.Context, dataMajor int, dataDir string) (string, error) {
	var unsuitable []string
	for _, candidate := range candidateBinDirs() {
		binDir, major := inspectBinDir(ctx, candidate)
		if major == noVersion {
			continue
		}
		if canRunData(major, dataMajor) {
			return binDir, nil
		}
		description := fmt.Sprintf("%d in %s", major, binDir)
		if !slices.Contains(unsuitable, description) {
			unsuitable = append(unsuitable, description)
		}
	}

	if err := ctx.Err(); err != nil {
		return "", err
	}
	return "", noServerError(dataMajor, dataDir, unsuitable)
}

// canRunData reports whether a server suits our data. Postgres can read only the data of its
// own major version.
func canRunData(serverMajor, dataMajor int) bool {
	if dataMajor == noVersion {
		return serverMajor >= oldestSupportedMajor
	}
	return serverMajor == dataMajor
}

// noServerError says which server is needed, which ones were found, and what to do.
func noServerError(dataMajor int, dataDir string, unsuitable []string) error {
	need := fmt.Sprintf("the private database needs the PostgreSQL server, version %d or later", oldestSupportedMajor)
	fix := "install it (`make run` does; or apt install postgresql, dnf install postgresql-server, " +
		"brew install postgresql)"
	if dataMajor != noVersion {
		need = fmt.Sprintf("%s needs the PostgreSQL %d server, which created it", dataDir, dataMajor)
		fix = "install that version"
	}

	found := "none"
	if len(unsuitable) > 0 {
		found = "only " + strings.Join(unsuitable, ", ")
	}

	if dir := os.Getenv(binDirVariable); dir != "" {
		return fmt.Errorf("%s, and %s=%s has %s: point it at the directory of postgres and initdb, or unset it",
			need, binDirVariable, dir, found)
	}
	return fmt.Errorf("%s, and found %s: %s, or set %s to its bin directory", need, found, fix, binDirVariable)
}

// candidateBinDirs lists the directories to look in, best first. If the user has named one, it
// is the only candidate, so that a typing mistake is reported rather than covered up.
func candidateBinDirs() []string {
	if dir := os.Getenv(binDirVariable); dir != "" {
		return []string{dir}
	}

	var dirs []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, pattern := range usualBinDirs {
		matches, _ := filepath.Glob(pattern)
		slices.Reverse(matches) // This puts the newest version first.
		dirs = append(dirs, matches...)
	}
	if tools := tooldir.Path(); tools != "" {
		dirs = append(dirs, filepath.Join(tools, "postgres", "bin"))
	}
	return dirs
}

// inspectBinDir follows any symbolic links to the server in dir, and returns its real directory
// and its major version. That is noVersion unless the server runs and has initdb beside it.
func inspectBinDir(ctx context.Context, dir string) (binDir string, major int) {
	link, err := filepath.Abs(filepath.Join(dir, "postgres"))
	if err != nil {
		return "", noVersion
	}
	server, err := filepath.EvalSymlinks(link)
	if err != nil {
		return "", noVersion
	}
	binDir = filepath.Dir(server)
	if _, err := os.Stat(filepath.Join(binDir, "initdb")); err != nil {
		return "", noVersion
	}

	output, _ := exec.CommandContext(ctx, server, "--version").Output()
	match := versionPattern.FindSubmatch(output)
	if match == nil {
		return "", noVersion
	}
	major, _ = strconv.Atoi(string(match[1]))
	return binDir, major
}
