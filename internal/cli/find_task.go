package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// maxCandidates is the most tasks that are listed when a name matches several.
const maxCandidates = 20

// errNoTask begins the error for a name that matches nothing.
var errNoTask = errors.New("no task or pod")

// findTasks returns the tasks that a name may mean, or an error if there are none. It returns up to maxCandidates+1
// of them, so that the caller can tell whether there are more than it will list.
func (o *clientOptions) findTasks(ctx context.Context, client *api.Client, name string) ([]api.Task, error) {
	query := api.TaskQuery{
		Match:     name,
		Cluster:   o.cluster,
		Namespace: o.namespace.selected(),
		Limit:     maxCandidates + 1,
	}
	found, err := collect(client.Tasks(ctx, query))
	if err != nil {
		return nil, err
	}
	if len(found) > 0 {
		return found, nil
	}

	// `why` and `tail` print names as CLUSTER:NAMESPACE/NAME, and the user may have pasted one.
	cluster, nameInCluster, _ := strings.Cut(name, ":")
	if nameInCluster != "" && o.cluster == "" {
		query.Cluster = cluster
		query.Match = nameInCluster
		// This is only a guess at what the name means, so a refusal counts as finding nothing.
		found, err := collect(client.Tasks(ctx, query))
		if err == nil && len(found) > 0 {
			return found, nil
		}
	}
	const hint = "`taskwire tasks` lists those it has, and `taskwire why node/NAME` asks about a node"
	return nil, o.taskNotFoundError(name, "the archive", hint)
}

// taskNotFoundError says that a name matches nothing in the place that was searched, and gives a hint on what does.
func (o *clientOptions) taskNotFoundError(name, searched, hint string) error {
	if namespace := o.namespace.selected(); namespace != "" {
		searched += " for namespace " + namespace
	}
	return fmt.Errorf("%w in %s matches %q: %s", errNoTask, searched, name, hint)
}

// addTaskFlag adds --task, whose value is for resolveTaskFlag.
func (o *clientOptions) addTaskFlag(cmd *cobra.Command) *string {
	name := cmd.Flags().String("task", "", "only those of this `task`, named in any way that the why command takes")
	o.completeFlag(cmd, "task", o.lookUpTaskNames)
	return name
}

// resolveTaskFlag returns the id of the one task that --task names, or "" if the flag is not set.
func (o *clientOptions) resolveTaskFlag(ctx context.Context, client *api.Client, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	found, err := o.findTasks(ctx, client, name)
	if err != nil {
		return "", err
	}
	if len(found) > 1 {
		const fix = "give --task one of the ids that `taskwire why` lists for it"
		return "", fmt.Errorf("several tasks match %q: %s", name, fix)
	}
	return found[0].ID, nil
}
