package cli

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// asker is what the commands that ask the archiver share.
type asker struct {
	server, token      string
	cluster, namespace string
	allNamespaces      bool
}

// askFlags adds the flags that say whom to ask, and about where. It takes over
// a --cluster that the command already has.
func askFlags(cmd *cobra.Command) *asker {
	k, flags := new(asker), cmd.Flags()
	flags.StringVarP(&k.server, "server", "s", "http://"+archiverAddress, "the archiver's `address`")
	flags.StringVar(&k.token, "token", "", "the API's `token`, if the archiver asks for one; best given as TASKWIRE_TOKEN")
	flags.StringVarP(&k.namespace, "namespace", "n", "", "only this `namespace` (default: all)")
	flags.BoolVarP(&k.allNamespaces, "all-namespaces", "A", false, "every namespace, even if --namespace is set")
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.StringVar(&k.cluster, "cluster", "", "only the cluster of this `name` (default: all)")
	if existing := flags.Lookup("cluster"); existing != nil {
		*existing = *own.Lookup("cluster")
	}
	flags.AddFlagSet(own)
	cmd.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	k.completeFlag(cmd, "namespace", k.namespaces)
	k.completeFlag(cmd, "cluster", k.clusters)
	return k
}

// where is the namespace to ask about, or empty for all.
func (k *asker) where() string {
	if k.allNamespaces {
		return ""
	}
	return k.namespace
}

// ask puts the archiver's refusals in the command line's terms.
func (k *asker) ask(question func(*api.Client) error) error {
	client, err := api.NewClient(k.server)
	if err != nil {
		return err
	}
	client.Token = strings.TrimSpace(k.token)
	if strings.ContainsFunc(client.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return usage.Errorf("--token has a space or a character that is not printable ASCII: give the token alone")
	}
	err = question(client)
	switch refusal, refused := errors.AsType[*api.Error](err); {
	case !refused:
		return err
	case refusal.Status == http.StatusUnauthorized && client.Token == "":
		return usage.Errorf("the archiver needs a token: set TASKWIRE_TOKEN or --token")
	case refusal.Status == http.StatusUnauthorized:
		return usage.Errorf("%w: check TASKWIRE_TOKEN and --token", refusal)
	case refusal.Parameter != "":
		return usage.Errorf("%s", inFlags(refusal))
	}
	return err
}

// inFlags rewords a bad parameter as the flag or argument that it came from.
func inFlags(refusal *api.Error) string {
	name := refusal.Parameter
	flag := cmp.Or(map[string]string{"q": "TEXT", "match": "TASK", "name": "NAME"}[name], "--"+name)
	message := strings.Replace(refusal.Message, "parameter "+name, flag, 1)
	if example, own := strings.CutPrefix(refusal.Example, name+"="); own && strings.HasPrefix(flag, "--") {
		message += " (example: " + flag + " " + example + ")"
	}
	return message
}

// windowFlags adds --since and --until, each with what it keeps.
func windowFlags(flags *pflag.FlagSet, since, until *string, keepsAfter, keepsBefore string) {
	flags.Var(moment{since}, "since", keepsAfter+" this time, like 2h, 7d, 2026-12-25 or 2026-12-25T03:00:00Z")
	flags.Var(moment{until}, "until", keepsBefore+" this time, like 2h, 7d, 2026-12-25 or 2026-12-25T03:00:00Z")
}

func checkLimit(limit int) error {
	if limit < 0 {
		return usage.Errorf("--limit cannot be negative: give a number like 50, or 0 for all")
	}
	return nil
}
