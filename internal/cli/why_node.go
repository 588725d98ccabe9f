package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// parseNodeName reads node/NAME, with the kind in any of the forms that a task's kind may have.
func parseNodeName(text string) (name string, isNode bool) {
	match := api.ParseMatch(text)
	return match.Name, slices.Contains(match.Kinds, "node")
}

// explainNode prints a node's history. It is for an argument that no task has matched.
func (a *app) explainNode(ctx context.Context, client *api.Client, name string, options *whyOptions) error {
	query := api.Query{Cluster: options.client.cluster, Name: name, Since: options.since}
	// `why` prints a name as CLUSTER:NAME, and the user may have pasted one.
	if cluster, nameInCluster, found := strings.Cut(name, ":"); found && query.Cluster == "" {
		query.Cluster, query.Name = cluster, nameInCluster
	}
	if strings.Trim(query.Name, ". ") == "" {
		return usage.Errorf("%q lacks a node's name: `taskwire nodes` lists them", options.taskName)
	}
	if options.interruption > 0 {
		return usage.Errorf("--interruption is for a task, and no task matches %q", options.taskName)
	}

	history, err := client.NodeHistory(ctx, query)
	if err != nil {
		return explainNodeRefusal(err, query)
	}
	if encode, ok := encoders[options.output.value]; ok {
		return encode(a.stdout, history)
	}
	return show.StyleFor(a.stdout).NodeHistory(a.stdout, &history)
}

// explainNodeRefusal words the lack of a node, or a choice of several, as `why` does for tasks. It returns any other
// error as it is.
func explainNodeRefusal(err error, query api.Query) error {
	refusal, ok := errors.AsType[*api.Error](err)
	switch {
	case ok && len(refusal.Choices) > 0:
		return fmt.Errorf("the clusters %q each have a node %q: choose with --cluster", refusal.Choices, query.Name)
	case ok && refusal.Status == http.StatusNotFound:
		searched := "the archive"
		if query.Cluster != "" {
			searched += " for cluster " + query.Cluster
		}
		return fmt.Errorf("no node in %s has the name %q: `taskwire nodes` lists those it has", searched, query.Name)
	}
	return err
}

// lookUpTasksAndNodes completes the argument of `why`. Deleted nodes are offered too, since they still have a history.
func (o *clientOptions) lookUpTasksAndNodes(ctx context.Context, client *api.Client, typed string) ([]string, error) {
	words, err := o.lookUpTaskNames(ctx, client, typed)
	name, isNode := parseNodeName(typed)
	if err != nil || !isNode {
		return words, err
	}

	prefix := strings.TrimSuffix(typed, name)
	for _, state := range []string{"", "deleted"} {
		query := api.Query{Cluster: o.cluster, Contains: name, State: state, Limit: api.MaxLimit}
		nodes, err := collect(client.Nodes(ctx, query))
		if err != nil {
			return words, err
		}
		words = append(words, pluck(nodes, func(node *api.Node) string { return prefix + node.Name })...)
	}
	return words, nil
}
