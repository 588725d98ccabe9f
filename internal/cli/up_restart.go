package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/embedded/disk"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/util/retry"
)

// restartPause is the least time between a server's failure and its next start.
const restartPause = time.Second

// ownServer is a server that `up` runs itself: the embedded NATS or the private Postgres.
type ownServer interface {
	// Failed is closed when only a restart can bring the server back.
	Failed() <-chan struct{}
	// Restart stops the server and starts it again, with the same data and address.
	Restart(context.Context) error
	Stop()
}

// keepRunning restarts a server each time that it fails, until ctx ends. It returns an error if the server does not
// start although the disk has room.
//
// The usual cause is a full disk, after which neither server recovers by itself. The services wait meanwhile, as in
// any outage. Exiting would lose the changes that the watcher has buffered.
func keepRunning(ctx context.Context, name string, server ownServer, dataDir string, env monitor.Env) error {
	status := monitor.NewStatus()
	env.Ready(status.Check)
	for {
		status.Use(func() error { return nil })
		select {
		case <-ctx.Done():
			return nil
		case <-server.Failed():
		}

		env.Log.Error().Msg("the server has failed, and is being restarted")
		status.Waiting("restarting")
		err := restartOnceThereIsRoom(ctx, server, dataDir, status, env)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s failed, and cannot be restarted: %w", name, err)
		}
		env.Log.Info().Msg("the server has been restarted")
	}
}

func restartOnceThereIsRoom(
	ctx context.Context, server ownServer, dataDir string, status *monitor.Status, env monitor.Env,
) error {
	checkRoom := func() error {
		err := disk.CheckRoom(dataDir)
		if err != nil {
			status.Waiting("waiting for room on the disk of --data-dir")
		}
		return err
	}

	for {
		if err := retry.Sleep(ctx, restartPause); err != nil {
			return err
		}
		if err := retry.Until(ctx, env.Log, "room on the disk of --data-dir", checkRoom); err != nil {
			return err
		}

		status.Waiting("restarting")
		err := server.Restart(ctx)
		diskHasFilledAgain := err != nil && checkRoom() != nil
		if !diskHasFilledAgain {
			return err
		}
	}
}
