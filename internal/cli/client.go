package cli

import (
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// clientOptions holds the flags of every command that queries the archiver: where it is, and which cluster and
// namespace to ask about.
type clientOptions struct {
	server    string
	token     string
	cluster   string
	namespace namespaceFilter
}

// addClientFlags adds those flags, with their completion, to a command.
func addClientFlags(cmd *cobra.Command) *clientOptions {
	options := new(clientOptions)
	flags := cmd.Flags()
	flags.StringVarP(&options.server, "server", "s", "http://"+defaultArchiverAddress, "the archiver's `address`")
	flags.StringVar(&options.token, "token", "",
		"the API's `token`, if the archiver asks for one; best given as TASKWIRE_TOKEN")
	flags.StringVar(&options.cluster, "cluster", "", "only the cluster of this `name` (default: all)")
	addNamespaceFlags(flags, &options.namespace)

	cmd.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	options.completeFlag(cmd, "namespace", options.lookUpNamespaces)
	options.completeFlag(cmd, "cluster", options.lookUpClusters)
	return options
}

// withClient calls use with a client for the archiver. If the archiver refuses a request, it rewrites the error to
// name the flag that the user should change.
func (o *clientOptions) withClient(use func(*api.Client) error) error {
	client, err := api.NewClient(o.server)
	if err != nil {
		return err
	}
	client.Token = strings.TrimSpace(o.token)
	if strings.ContainsFunc(client.Token, isInvalidInToken) {
		return usage.Errorf("--token has a space or a character that is not printable ASCII: give the token alone")
	}
	return explainRefusal(use(client), client.Token)
}

func isInvalidInToken(r rune) bool { return r <= ' ' || r > '~' }

// explainRefusal turns the archiver's refusal of a token or a parameter into a usage error. It returns any other
// error, or nil, as it is.
func explainRefusal(err error, token string) error {
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok {
		return err
	}
	unauthorized := refusal.Status == http.StatusUnauthorized
	switch {
	case unauthorized && token == "":
		return usage.Errorf("the archiver needs a token: set TASKWIRE_TOKEN or --token")
	case unauthorized:
		return usage.Errorf("%w: check TASKWIRE_TOKEN and --token", refusal)
	case refusal.Parameter != "":
		return usage.Errorf("%s", describeBadParameter(refusal))
	}
	return err
}

// argumentByParameter has the API's parameters that come from a command's arguments. Every other parameter comes from
// the flag of the same name.
var argumentByParameter = map[string]string{"q": "TEXT", "match": "TASK", "name": "NAME"}

// describeBadParameter rewrites the archiver's message about a query parameter in the command line's terms:
// "parameter since" becomes "--since", and the example "since=2h" becomes "--since 2h".
func describeBadParameter(refusal *api.Error) string {
	parameter := refusal.Parameter
	if argument, ok := argumentByParameter[parameter]; ok {
		return strings.Replace(refusal.Message, "parameter "+parameter, argument, 1)
	}

	flag := "--" + parameter
	message := strings.Replace(refusal.Message, "parameter "+parameter, flag, 1)
	if value, ok := strings.CutPrefix(refusal.Example, parameter+"="); ok {
		message += " (example: " + flag + " " + value + ")"
	}
	return message
}
