package feed

import (
	"context"
	"slices"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// stage orders the first lists. Owners are listed before pods, and pods before Events, so that a first start need not
// fetch or wait for the object that each of them refers to.
type stage int

const (
	// stageOwners has the owners of pods, and the kinds that refer to nothing, such as nodes.
	stageOwners stage = iota
	stagePods
	// stageEvents has Events, Services and queue objects, such as Kueue's Workloads.
	stageEvents
	// stageDone has no watches. It is for waiting until all the others have started.
	stageDone
)

func stageOf(resource cluster.Resource) stage {
	if resource.MetadataOnly {
		return stageOwners
	}
	if slices.Contains(normalize.QueueKinds, resource.Kind) {
		return stageEvents
	}
	switch resource.Kind.String() {
	case "Pod":
		return stagePods
	case "Event", "Service":
		return stageEvents
	}
	return stageOwners
}

// waitForStagesBefore waits until the watches of all earlier stages have started.
func (w *Watches) waitForStagesBefore(ctx context.Context, next stage) error {
	if next == stageOwners {
		return nil
	}
	// Discovery adds the custom kinds of owners.
	if err := waitUntilClosed(ctx, w.discovered); err != nil {
		return err
	}
	for _, rw := range w.all() {
		if rw.stage >= next {
			continue
		}
		if err := waitUntilClosed(ctx, rw.started); err != nil {
			return err
		}
	}
	return nil
}

func waitUntilClosed(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
