// Package tooldir names the directory into which the Makefile installs programs, such as
// a Postgres server on a machine that has none.
package tooldir

import (
	"os"
	"path/filepath"
)

// Path returns the tools directory, or "" if not even $HOME is set. It must agree with
// scripts/lib.sh, so it does not use os.UserCacheDir, which gives another place on macOS.
func Path() string {
	if dir := os.Getenv("TASKWIRE_TOOLS"); dir != "" {
		return dir
	}
	if cache := os.Getenv("XDG_CACHE_HOME"); cache != "" {
		return filepath.Join(cache, "taskwire", "tools")
	}
	if home := os.Getenv("HOME"); home != "" {
		return filepath.Join(home, ".cache", "taskwire", "tools")
	}
	return ""
}
