package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/notifier"
)

func (a *app) silence() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "silence",
		Short:   "List the silences; with add, keep some alerts from their routes for a while; with end, stop that",
		Example: "  taskwire silence add 'namespace == \"ml\"' --for 2h --comment 'storage upgrade'\n  taskwire silence\n  taskwire silence end k3v7q2xa",
		Args:    cobra.NoArgs,
	}
	var nats services.NATS
	natsFlags(cmd.PersistentFlags(), &nats)
	output := outputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withSilences(cmd.Context(), nats, func(_ context.Context, _ *journal.Stream, list []alerting.Silence) error {
			return a.printSilences(list, output)
		})
	}
	cmd.AddCommand(a.silenceAdd(&nats), a.silenceEnd(&nats))
	return cmd
}

func (a *app) printSilences(list []alerting.Silence, output *choice) error {
	if output.value == "json" {
		for _, s := range list {
			if err := jsonLines(a.stdout).Encode(s); err != nil {
				return err
			}
		}
		return nil
	}
	w := tabwriter.NewWriter(a.stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "ID\tUNTIL\tBY\tMATCH\tCOMMENT")
	for _, s := range list {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", text.Line(s.ID, 40), s.Until.Local().Format(time.DateTime), text.Line(s.By, 40), text.Line(s.Match, 200), text.Line(s.Comment, 200))
	}
	return w.Flush()
}

func (a *app) silenceAdd(nats *services.NATS) *cobra.Command {
	cmd := &cobra.Command{Use: "add CONDITION", Short: "Silence the alerts that match a route's kind of condition, and print the id", Args: cobra.ExactArgs(1)}
	length := cmd.Flags().String("for", "1h", "how long, like 2h or 3d; at most 7d")
	comment := cmd.Flags().String("comment", "", "why")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if _, err := rules.Condition(args[0]); err != nil {
			return usage.Errorf(`the condition, like 'namespace == "ml"', cannot be used: %w`, err)
		}
		span, err := rules.ParseDuration(*length)
		if err != nil || span == 0 || span > journal.DefaultMaxAge {
			return usage.Errorf("--for: give a length of up to 7d, like 2h; for longer, add a route with no sinks")
		}
		return withSilences(cmd.Context(), *nats, func(ctx context.Context, stream *journal.Stream, _ []alerting.Silence) error {
			s := alerting.Silence{
				ID: strings.ToLower(rand.Text()[:8]), Match: args[0], Until: time.Now().Add(span).UTC(),
				Comment: text.Line(*comment, 500), By: os.Getenv("USER"),
			}
			err := notifier.PutSilence(ctx, stream, s)
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, s.ID)
			}
			return err
		})
	}
	return cmd
}

func (a *app) silenceEnd(nats *services.NATS) *cobra.Command {
	cmd := &cobra.Command{Use: "end ID", Short: "End a silence now", Args: cobra.ExactArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withSilences(cmd.Context(), *nats, func(ctx context.Context, stream *journal.Stream, list []alerting.Silence) error {
			if !slices.ContainsFunc(list, func(s alerting.Silence) bool { return s.ID == args[0] }) {
				return usage.Errorf(`no silence %.40q is in force: "taskwire silence" lists them`, args[0])
			}
			return notifier.PutSilence(ctx, stream, alerting.Silence{ID: args[0]})
		})
	}
	return cmd
}

func withSilences(ctx context.Context, nats services.NATS, use func(context.Context, *journal.Stream, []alerting.Silence) error) error {
	stream, err := openSoon(ctx, nats)
	if err != nil {
		return err
	}
	defer stream.Close()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	list, err := notifier.Silences(ctx, stream)
	if err == nil {
		err = use(ctx, stream, list)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("NATS did not answer in time: check that this user may read the stream and publish to _taskwire.silences.>: %w", err)
	}
	return err
}
