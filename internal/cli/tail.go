package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

// tailOptions holds the flags of `tail`.
type tailOptions struct {
	nats      journal.Config
	namespace namespaceFilter
	fromStart bool
	noFollow  bool
	output    *choice
}

func (a *app) tailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail",
		Short: "Follow the stream",
		Example: `  taskwire tail -n ml
  taskwire tail --no-follow -o json | jq .type`,
		Args: cobra.NoArgs,
	}
	var options tailOptions
	flags := cmd.Flags()
	addNATSClientFlags(flags, &options.nats)
	addNamespaceFlags(flags, &options.namespace)
	flags.BoolVar(&options.fromStart, "from-start", false, "begin with the oldest stored event")
	flags.BoolVar(&options.noFollow, "no-follow", false, "print what is stored, from the start, and exit")
	options.output = addOutputFlag(flags)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.runTail(cmd.Context(), options)
	}
	return cmd
}

func (a *app) runTail(ctx context.Context, options tailOptions) error {
	stream, err := journal.OpenReadOnly(ctx, options.nats, a.log)
	if err != nil {
		return err
	}
	defer stream.Close()

	filter := events.Filter{Namespace: options.namespace.selected()}
	subject := filter.Subject()
	last, err := stream.Last(ctx, subject)
	if err != nil {
		return err
	}
	if options.noFollow && last.Seq == 0 { // Nothing is stored.
		return nil
	}

	startAfter := last
	if options.fromStart || options.noFollow {
		startAfter = journal.Cursor{}
	}
	reader := stream.Read(startAfter, subject)
	defer reader.Close()

	style := show.StyleFor(a.stdout)
	for {
		batch, err := reader.Next(ctx, 1)
		if err != nil {
			return err
		}
		message := &batch[0]
		if err := a.printMessage(message, options.output, style); err != nil {
			return err
		}

		caughtUp := message.Cursor.Seq >= last.Seq || message.Pending == 0
		if options.noFollow && caughtUp {
			return nil
		}
	}
}

// printMessage prints the event in a message. Text output leaves out heartbeats.
func (a *app) printMessage(message *journal.Message, output *choice, style show.Style) error {
	event, err := events.Decode(message.Data)
	if err != nil {
		a.log.Warn().Err(err).Uint64("sequence", message.Cursor.Seq).Msg("passed over a message that cannot be read")
		return nil
	}

	if output.value == formatJSON {
		// Print the stored JSON, which may have fields that this version does not know.
		return show.JSON(a.stdout, json.RawMessage(message.Data))
	}
	if event.Type == events.WatcherHeartbeat {
		return nil
	}
	_, err = fmt.Fprintln(a.stdout, style.Event(&event))
	return err
}
