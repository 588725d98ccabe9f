package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/archive/api"
)

const (
	// completionTimeout keeps a tab from hanging the shell.
	completionTimeout = 3 * time.Second
	recentTasks       = 500
)

// plainWord is what may be offered: completion scripts expand the words that they are given.
var plainWord = regexp.MustCompile(`^[\pL\pN][\pL\pN._@:/-]*$`)

var causeCodes = strings.Fields(`oom_killed exit_code start_error probe_failed image_pull config_error volume sandbox evicted preempted node_lost
	node_shutdown node_pressure device_lost admission_rejected deadline_exceeded backoff_limit unschedulable create_failed duplicate_run unknown`)

// source fetches values from the archive, given what has been typed of one.
type source func(ctx context.Context, client *api.Client, typed string) ([]string, error)

func offerWords(words []string, typed string) ([]string, cobra.ShellCompDirective) {
	before := typed[:strings.LastIndex(typed, ",")+1]
	var offers []string
	for _, word := range words {
		if plainWord.MatchString(word) && strings.HasPrefix(before+word, typed) && !slices.Contains(strings.Split(before, ","), word) {
			offers = append(offers, before+word)
		}
	}
	slices.Sort(offers)
	return slices.Compact(offers), cobra.ShellCompDirectiveNoFileComp
}

func register(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag's name is misspelt.
	}
}

func completeWords(cmd *cobra.Command, flag string, words ...string) {
	register(cmd, flag, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offerWords(words, typed)
	})
}

// completeChoices offers the words of every choice under cmd.
func completeChoices(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if c, ok := f.Value.(*choice); ok {
			completeWords(cmd, f.Name, c.allowed...)
		}
	})
	for _, sub := range cmd.Commands() {
		completeChoices(sub)
	}
}

// complete asks the archiver that the command itself would ask. If that fails, it offers nothing.
func (k *asker) complete(from source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var words []string
		if applySettings(cmd) == nil {
			_ = k.ask(func(client *api.Client) (err error) {
				words, err = from(ctx, client, typed)
				return err
			})
		}
		return offerWords(words, typed)
	}
}

func (k *asker) completeFlag(cmd *cobra.Command, flag string, from source) {
	register(cmd, flag, k.complete(from))
}

// completeFirst completes a command's first argument.
func (k *asker) completeFirst(from source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return k.complete(from)(cmd, args, typed)
	}
}

func pluck[T any](items []T, field func(*T) string) []string {
	words := make([]string, len(items))
	for i := range items {
		words[i] = field(&items[i])
	}
	return words
}

// fromTasks offers a field of the newest tasks that what has been typed finds.
func (k *asker) fromTasks(field func(*api.Task) string) source {
	return func(ctx context.Context, client *api.Client, typed string) ([]string, error) {
		tasks, err := collect(client.Tasks(ctx, api.TaskQuery{Cluster: k.cluster, Namespace: k.where(), Search: typed, Limit: recentTasks}))
		return pluck(tasks, field), err
	}
}

// taskNames also completes KIND/NAME and NAMESPACE/NAME.
func (k *asker) taskNames(ctx context.Context, client *api.Client, typed string) ([]string, error) {
	match := api.ParseMatch(typed)
	if !strings.Contains(typed, "/") {
		return k.fromTasks(func(t *api.Task) string { return t.Name })(ctx, client, typed)
	}
	return k.fromTasks(func(t *api.Task) string {
		if t.Namespace != match.Namespace && !slices.Contains(match.Kinds, strings.ToLower(t.Kind)) {
			return ""
		}
		return match.Namespace + "/" + t.Name
	})(ctx, client, match.Name)
}

func (k *asker) namespaces(ctx context.Context, client *api.Client, typed string) ([]string, error) {
	k.allNamespaces = true
	return k.fromTasks(func(t *api.Task) string { return t.Namespace })(ctx, client, typed)
}

func (k *asker) clusters(ctx context.Context, client *api.Client, _ string) ([]string, error) {
	overview, err := client.Overview(ctx, api.Query{})
	return pluck(overview.Clusters, func(feed *api.ClusterStatus) string { return feed.Cluster }), err
}

func (k *asker) nodeNames(ctx context.Context, client *api.Client, _ string) ([]string, error) {
	nodes, err := collect(client.Nodes(ctx, api.Query{Cluster: k.cluster}))
	return pluck(nodes, func(n *api.Node) string { return n.Name }), err
}
