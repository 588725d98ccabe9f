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
	recording, err := os.ReadFile(corpus.Load(t, "oom-killed").Path)
	if err != nil {
		t.Fatal(err)
	}
	pipe, watch := io.Pipe()
	defer watch.Close()
	go func() { _, _ = watch.Write(recording) }()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	seen := map[string]bool{}
	player := replay.New(normalize.Config{Cluster: "test"}, alerting.Defaults, func(e *events.Event) {
		if e.Type == events.TaskFailed {
			seen[e.Data.Namespace] = true
		}
	})
	err = player.PlayFiles(ctx, []string{"-", corpus.Load(t, "bad-command").Path}, pipe, func() {
		if seen["oom-killed"] {
			interrupt()
		}
	})
	if err != nil || len(seen) != 2 {
		t.Errorf("saw %v: %v", seen, err)
	}
}
