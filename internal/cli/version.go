package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/cli/show"
)

// release is the version of a release build. scripts/build sets it through the linker, by this package's path and
// this name. A mismatch there fails silently.
var release string

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
	}
	output := addOutputFlag(cmd.Flags())

	cmd.RunE = func(*cobra.Command, []string) error {
		build := currentBuild()
		if output.value == formatJSON {
			return show.JSON(a.stdout, build)
		}
		_, err := fmt.Fprintln(a.stdout, build)
		return err
	}
	return cmd
}

// buildInfo is what `taskwire version -o json` prints.
type buildInfo struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// String is the line that `taskwire version` and `taskwire --version` print.
func (b buildInfo) String() string {
	return fmt.Sprintf("taskwire %s %s %s", b.Version, b.Go, b.Platform)
}

func currentBuild() buildInfo {
	build := buildInfo{Version: release, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	embedded, ok := debug.ReadBuildInfo()
	if !ok {
		return build
	}

	if build.Version == "" { // As after `go install`.
		build.Version = embedded.Main.Version
	}
	for _, setting := range embedded.Settings {
		if setting.Key == "vcs.revision" {
			build.Commit = setting.Value
		}
	}
	return build
}
