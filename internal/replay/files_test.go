package replay_test

import (
	"context"
	"io"
	"os"
	"testing"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestALivePipeIsPlayedBeforeItEndsAndCanBeInterrupted(t *testing.T) {
	// One recording is a regular file. The other comes through a pipe that stays open.
	regularFile := corpus.Load(t, "bad-command").Path
	piped, err := os.ReadFile(corpus.Load(t, "oom-killed").Path)
	if err != nil {
		t.Fatal(err)
	}
	stdin, kubectl := io.Pipe()
	defer kubectl.Close()
	go func() { _, _ = kubectl.Write(piped) }()

	// Each recording has one failed task, in a namespace with the recording's name.
	failedIn := map[string]bool{}
	player := replay.New(normalize.Config{Cluster: "test"}, alerting.Defaults, func(event *events.Event) {
		if event.Type == events.TaskFailed {
			failedIn[event.Data.Namespace] = true
		}
	})

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	interruptOncePipeIsPlayed := func() {
		if failedIn["oom-killed"] {
			interrupt()
		}
	}
	if err := player.PlayFiles(ctx, []string{"-", regularFile}, stdin, interruptOncePipeIsPlayed); err != nil {
		t.Error(err)
	}
	if len(failedIn) != 2 {
		t.Errorf("tasks failed in %v, want one for each recording", failedIn)
	}
}
