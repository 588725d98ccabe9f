package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
)

const maxCandidates = 20

// findTasks returns at least one task, and at most one more than maxCandidates.
func (k *asker) findTasks(ctx context.Context, client *api.Client, words string) ([]api.Task, error) {
	query := api.TaskQuery{Match: words, Namespace: k.where(), Cluster: k.cluster, Limit: maxCandidates + 1}
	found, err := collect(client.Tasks(ctx, query))
	if cluster, rest, ok := strings.Cut(words, ":"); ok && rest != "" && err == nil && len(found) == 0 && k.cluster == "" {
		query.Cluster, query.Match = cluster, rest // As a task's name is printed.
		if inCluster, err := collect(client.Tasks(ctx, query)); err == nil {
			found = inCluster
		}
	}
	if err == nil && len(found) == 0 {
		err = k.notFound(words, "the archive", "`taskwire tasks` lists those it has")
	}
	return found, err
}

func (k *asker) notFound(words, source, help string) error {
	if k.where() != "" {
		source += " for namespace " + k.where()
	}
	return fmt.Errorf("no task or pod in %s matches %q: %s", source, words, help)
}

func (k *asker) taskFlag(cmd *cobra.Command) *string {
	task := cmd.Flags().String("task", "", "only those of this `task`, named as for why")
	k.completeFlag(cmd, "task", k.taskNames)
	return task
}

// taskID is the id of the one task that --task names, or empty if it is not set.
func (k *asker) taskID(ctx context.Context, client *api.Client, words string) (string, error) {
	if words == "" {
		return "", nil
	}
	found, err := k.findTasks(ctx, client, words)
	if err != nil {
		return "", err
	}
	if len(found) > 1 {
		return "", fmt.Errorf("several tasks match %q: give --task one of the ids that `taskwire why` lists for it", words)
	}
	return found[0].ID, nil
}
