package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
)

const (
	// completionTimeout keeps the Tab key from hanging the shell when the archiver does not answer.
	completionTimeout = 3 * time.Second
	// maxCompletionTasks is how many of the newest matching tasks a completion looks at.
	maxCompletionTasks = 500
)

// lookupFunc fetches possible completions from the archive, given what has been typed so far.
type lookupFunc func(ctx context.Context, client *api.Client, typed string) ([]string, error)

// completeFlag makes a flag complete from the archive.
func (o *clientOptions) completeFlag(cmd *cobra.Command, flag string, lookUp lookupFunc) {
	mustRegisterCompletion(cmd, flag, o.completionFunc(lookUp))
}

// completeFirstArgument makes a command's first argument complete from the archive.
func (o *clientOptions) completeFirstArgument(cmd *cobra.Command, lookUp lookupFunc) {
	complete := o.completionFunc(lookUp)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// completionFunc returns a completion that asks the same archiver that the command itself would ask. If anything
// fails it offers nothing, because a shell has nowhere to show an error.
func (o *clientOptions) completionFunc(lookUp lookupFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		// The command is not being run, so nothing has read its settings, such as TASKWIRE_SERVER, yet.
		if err := applySettings(cmd); err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}

		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var words []string
		_ = o.withClient(func(client *api.Client) error {
			var err error
			words, err = lookUp(ctx, client, typed)
			return err
		})
		return completions(words, typed)
	}
}

// lookUpTaskNames completes a task's NAME, KIND/NAME or NAMESPACE/NAME.
func (o *clientOptions) lookUpTaskNames(ctx context.Context, client *api.Client, typed string) ([]string, error) {
	prefix, _, hasPrefix := strings.Cut(typed, "/")
	if !hasPrefix {
		tasks, err := o.searchRecentTasks(ctx, client, typed)
		return pluck(tasks, func(task *api.Task) string { return task.Name }), err
	}

	match := api.ParseMatch(typed)
	tasks, err := o.searchRecentTasks(ctx, client, match.Name)
	var names []string
	for _, task := range tasks {
		if task.Namespace == match.Namespace || slices.Contains(match.Kinds, strings.ToLower(task.Kind)) {
			names = append(names, prefix+"/"+task.Name)
		}
	}
	return names, err
}

func (o *clientOptions) lookUpKinds(ctx context.Context, client *api.Client, typed string) ([]string, error) {
	tasks, err := o.searchRecentTasks(ctx, client, typed)
	return pluck(tasks, func(task *api.Task) string { return task.Kind }), err
}

func (o *clientOptions) lookUpUsers(ctx context.Context, client *api.Client, typed string) ([]string, error) {
	tasks, err := o.searchRecentTasks(ctx, client, typed)
	return pluck(tasks, func(task *api.Task) string { return task.User }), err
}

func (o *clientOptions) lookUpNamespaces(ctx context.Context, client *api.Client, typed string) ([]string, error) {
	o.namespace.all = true // A namespace from the settings must not hide the others.
	tasks, err := o.searchRecentTasks(ctx, client, typed)
	return pluck(tasks, func(task *api.Task) string { return task.Namespace }), err
}

func (o *clientOptions) lookUpClusters(ctx context.Context, client *api.Client, _ string) ([]string, error) {
	overview, err := client.Overview(ctx, api.Query{})
	return pluck(overview.Clusters, func(status *api.ClusterStatus) string { return status.Cluster }), err
}

func (o *clientOptions) lookUpNodeNames(ctx context.Context, client *api.Client, _ string) ([]string, error) {
	nodes, err := collect(client.Nodes(ctx, api.Query{Cluster: o.cluster}))
	return pluck(nodes, func(node *api.Node) string { return node.Name }), err
}

// searchRecentTasks returns the newest tasks that a search finds in the selected cluster and namespace.
func (o *clientOptions) searchRecentTasks(ctx context.Context, client *api.Client, search string) ([]api.Task, error) {
	return collect(client.Tasks(ctx, api.TaskQuery{
		Cluster:   o.cluster,
		Namespace: o.namespace.selected(),
		Search:    search,
		Limit:     maxCompletionTasks,
	}))
}

// pluck returns one field of each item.
func pluck[T any](items []T, field func(*T) string) []string {
	values := make([]string, len(items))
	for i := range items {
		values[i] = field(&items[i])
	}
	return values
}
