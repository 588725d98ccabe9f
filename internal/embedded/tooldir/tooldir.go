// Package tooldir names the directory into which the Makefile installs programs.
package tooldir

import (
	"os"
	"path/filepath"
)

// Path returns the tools directory, or "" when the environment names no home.
// It follows scripts/lib.sh, and so differs from os.UserCacheDir on macOS.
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
