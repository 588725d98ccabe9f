package cli

import (
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
)

// The binary is a kubectl plugin when it is installed, or linked to, under these names.
const (
	// pluginName is the program that kubectl runs for `kubectl taskwire`.
	pluginName = "kubectl-taskwire"
	// pluginCompleterName is the program that kubectl runs to complete that command's arguments.
	pluginCompleterName = "kubectl_complete-taskwire"
)

// commandToType matches "taskwire " where a text shows a command to type: after a line's indentation, a pipe or an
// opening quote.
var commandToType = regexp.MustCompile("(?m)(^ +|\\| |[`\"])taskwire ")

// applyPluginName turns root into `kubectl taskwire` if the program was run under one of the plugin's names. It
// returns the arguments to execute root with.
func (a *app) applyPluginName(program string, root *cobra.Command, args []string) []string {
	name := filepath.Base(program)
	if name != pluginName && name != pluginCompleterName {
		return args
	}

	a.isPlugin = true
	root.Use = pluginName
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl taskwire"}
	a.adaptHelpToPlugin(root)

	if name == pluginCompleterName {
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return args
}

func (a *app) adaptHelpToPlugin(cmd *cobra.Command) {
	cmd.Long = a.adaptToPlugin(cmd.Long)
	cmd.Example = a.adaptToPlugin(cmd.Example)
	for _, subcommand := range cmd.Commands() {
		a.adaptHelpToPlugin(subcommand)
	}
}

// adaptToPlugin rewrites the commands in a help text or an error as the user must type them: as a plugin,
// `taskwire tasks` becomes `kubectl taskwire tasks`.
func (a *app) adaptToPlugin(text string) string {
	if !a.isPlugin {
		return text
	}
	return commandToType.ReplaceAllString(text, "${1}kubectl taskwire ")
}
