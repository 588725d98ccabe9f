package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/config/duration"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services/notifier"
)

const (
	// silenceTimeout bounds reading and changing the silences, once the stream is open.
	silenceTimeout = 30 * time.Second
	// maxSilenceLength keeps a silence from being forgotten. What is to last longer belongs in the rules file.
	maxSilenceLength = 7 * day

	silenceIDLength        = 8
	maxSilenceCommentBytes = 500
	maxSilenceAuthorBytes  = 100

	// The table of silences cuts its cells at these lengths.
	maxShortCellBytes = 40
	maxLongCellBytes  = 200
)

func (a *app) silenceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "silence",
		Short: "List the silences; with add, mute some alerts for a while; with end, unmute them",
		Example: `  taskwire silence add 'namespace == "ml"' --for 2h --comment 'storage upgrade'
  taskwire silence
  taskwire silence end k3v7q2xa`,
		Args: cobra.NoArgs,
	}
	var nats journal.Config
	addNATSClientFlags(cmd.PersistentFlags(), &nats)
	output := addOutputFlag(cmd.Flags())

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withSilences(cmd.Context(), nats, func(ctx context.Context, stream *journal.Stream) error {
			active, err := notifier.Silences(ctx, stream)
			if err != nil {
				return err
			}
			return a.printSilences(active, output)
		})
	}
	cmd.AddCommand(a.silenceAddCommand(&nats), a.silenceEndCommand(&nats))
	return cmd
}

func (a *app) printSilences(silences []alerting.Silence, output *choice) error {
	if output.value == formatJSON {
		for _, silence := range silences {
			if err := show.JSON(a.stdout, silence); err != nil {
				return err
			}
		}
		return nil
	}

	table := show.NewTabWriter(a.stdout)
	fmt.Fprintln(table, "ID\tUNTIL\tBY\tMATCH\tCOMMENT")
	for _, silence := range silences {
		cells := []string{
			text.Line(silence.ID, maxShortCellBytes),
			silence.Until.Local().Format(time.DateTime),
			text.Line(silence.By, maxShortCellBytes),
			text.Line(silence.Match, maxLongCellBytes),
			text.Line(silence.Comment, maxLongCellBytes),
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func (a *app) silenceAddCommand(nats *journal.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add CONDITION",
		Short: "Silence the alerts that match a condition, written as in a route, and print the silence's id",
		Args:  cobra.ExactArgs(1),
	}
	lengthFlag := cmd.Flags().String("for", "1h", "how long, like 2h or 3d; at most 7d")
	comment := cmd.Flags().String("comment", "", "why the alerts are silenced")
	author := cmd.Flags().String("author", "", "`name` of who silences them (default: your login name)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		condition := args[0]
		if _, err := rules.Condition(condition); err != nil {
			return usage.Errorf(`the condition, like 'namespace == "ml"', cannot be used: %w`, err)
		}
		length, err := duration.Parse(*lengthFlag)
		if err != nil || length == 0 || length > maxSilenceLength {
			return usage.Errorf("--for: give a length of up to 7d, like 2h; for longer, add a route with no sinks")
		}

		return withSilences(cmd.Context(), *nats, func(ctx context.Context, stream *journal.Stream) error {
			silence := alerting.Silence{
				ID:      strings.ToLower(rand.Text()[:silenceIDLength]),
				Match:   condition,
				Until:   time.Now().Add(length).UTC(),
				Comment: text.Line(*comment, maxSilenceCommentBytes),
				By:      text.Line(cmp.Or(*author, loginName()), maxSilenceAuthorBytes),
			}
			if err := notifier.PutSilence(ctx, stream, silence); err != nil {
				return err
			}
			_, err := fmt.Fprintln(a.stdout, silence.ID)
			return err
		})
	}
	return cmd
}

// loginName says who is running the command. $USER is not set under cron or `kubectl exec`, and a container's user
// may have only a number.
func loginName() string {
	if name := os.Getenv("USER"); name != "" {
		return name
	}
	if account, err := user.Current(); err == nil && account.Username != "" {
		return account.Username
	}
	return fmt.Sprint("uid ", os.Getuid())
}

func (a *app) silenceEndCommand(nats *journal.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "end ID",
		Short: "End a silence now",
		Args:  cobra.ExactArgs(1),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := args[0]
		return withSilences(cmd.Context(), *nats, func(ctx context.Context, stream *journal.Stream) error {
			active, err := notifier.Silences(ctx, stream)
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(active, func(silence alerting.Silence) bool { return silence.ID == id }) {
				return usage.Errorf(`no silence %.40q is in force: "taskwire silence" lists them`, id)
			}
			// A silence with no end time ends the one that has the same id.
			return notifier.PutSilence(ctx, stream, alerting.Silence{ID: id})
		})
	}
	return cmd
}

// withSilences opens the stream in which silences are kept, and calls use with a context that times out.
func withSilences(ctx context.Context, nats journal.Config, use func(context.Context, *journal.Stream) error) error {
	stream, err := openWithTimeout(ctx, nats)
	if err != nil {
		return err
	}
	defer stream.Close()

	ctx, cancel := context.WithTimeout(ctx, silenceTimeout)
	defer cancel()
	if err := use(ctx, stream); err != nil {
		return explainSilenceTimeout(ctx, err)
	}
	return nil
}

// explainSilenceTimeout adds the likely reason to an error if ctx has ended: NATS does not reply to a request that
// the user has no permission for.
func explainSilenceTimeout(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	const fix = "check that this user may read the stream and publish to _taskwire.silences.>"
	return fmt.Errorf("NATS did not answer in time: %s: %w", fix, err)
}
