package cli

import (
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
)

// kubectl runs `kubectl taskwire` by the first of these names, and asks the second to complete it.
const (
	pluginName    = "kubectl-taskwire"
	completerName = "kubectl_complete-taskwire"
)

// invocation matches the program's name where a text shows a command to type.
var invocation = regexp.MustCompile("(?m)(^ +|\\| |[`\"])taskwire ")

// goBy suits the command to the name that it was run by, and returns the arguments to give it.
func (a *app) goBy(program string, root *cobra.Command, args []string) []string {
	switch filepath.Base(program) {
	case completerName:
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case pluginName:
	default:
		return args
	}
	a.plugin = true
	root.Use, root.Annotations = pluginName, map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl taskwire"}
	a.rewordHelp(root)
	return args
}

func (a *app) rewordHelp(cmd *cobra.Command) {
	cmd.Long, cmd.Example = a.reword(cmd.Long), a.reword(cmd.Example)
	for _, sub := range cmd.Commands() {
		a.rewordHelp(sub)
	}
}

// reword makes the commands in a text ones that the reader can type.
func (a *app) reword(words string) string {
	if !a.plugin {
		return words
	}
	return invocation.ReplaceAllString(words, "${1}kubectl taskwire ")
}
