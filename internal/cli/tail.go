package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
)

// tailer is the settings of "tail".
type tailer struct {
	nats                services.NATS
	filter              events.Filter
	fromStart, noFollow bool
	output              *choice
}

func (a *app) tail() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tail",
		Short:   "Follow the stream",
		Example: "  taskwire tail -n ml\n  taskwire tail --no-follow -o json | jq .type",
		Args:    cobra.NoArgs,
	}
	var t tailer
	flags := cmd.Flags()
	natsFlags(flags, &t.nats)
	flags.StringVarP(&t.filter.Namespace, "namespace", "n", "", "only this `namespace` (default: all)")
	all := flags.BoolP("all-namespaces", "A", false, "every namespace, even if --namespace is set")
	flags.BoolVar(&t.fromStart, "from-start", false, "begin with the oldest stored event")
	flags.BoolVar(&t.noFollow, "no-follow", false, "print what is stored, from the start, and exit")
	t.output = outputFlag(flags)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *all {
			t.filter.Namespace = ""
		}
		return a.follow(cmd.Context(), t)
	}
	return cmd
}

func (a *app) follow(ctx context.Context, t tailer) error {
	stream, err := journal.OpenReadOnly(ctx, t.nats, a.log)
	if err != nil {
		return err
	}
	defer stream.Close()
	subject := t.filter.Subject()
	last, err := stream.Last(ctx, subject)
	if err != nil || t.noFollow && last.Seq == 0 {
		return err
	}
	after := last
	if t.fromStart || t.noFollow {
		after = journal.Cursor{}
	}
	reader := stream.Read(after, subject)
	defer reader.Close()
	style := show.StyleFor(a.stdout)
	for {
		batch, err := reader.Next(ctx, 1)
		if err != nil {
			return err
		}
		msg := &batch[0]
		if err := a.printMessage(msg, t.output, style); err != nil {
			return err
		}
		if t.noFollow && (msg.Cursor.Seq >= last.Seq || msg.Pending == 0) {
			return nil
		}
	}
}

func (a *app) printMessage(msg *journal.Message, output *choice, style show.Style) error {
	e, err := events.Decode(msg.Data)
	switch {
	case err != nil:
		a.log.Warn().Err(err).Uint64("sequence", msg.Cursor.Seq).Msg("passed over a message that cannot be read")
		return nil
	case output.value == "json": // As it is, with the fields that this version does not know.
		err = show.JSON(a.stdout, json.RawMessage(msg.Data))
	case e.Type != events.WatcherHeartbeat:
		_, err = fmt.Fprintln(a.stdout, style.Event(&e))
	}
	return err
}
