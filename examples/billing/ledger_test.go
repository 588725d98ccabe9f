package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
)

func TestOnlyAPodThatHeldGPUsAndEndedIsBilledAndOnlyOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.jsonl")
	book, err := openLedger(path)
	if err != nil {
		t.Fatal(err)
	}
	defer book.file.Close()
	failed, noGPUs := eventstest.Sample(events.PodFailed), eventstest.Sample(events.PodSucceeded)
	delete(noGPUs.Data.Pod.Requests, "nvidia.com/gpu")

	eventstest.Deliver(t, subscription("billing", events.Archive{}, book), book.handle,
		eventstest.Sample(events.PodRunning), failed, noGPUs, eventstest.Sample(events.NodeReady))

	text, _ := os.ReadFile(path)
	var only charge
	if err := json.Unmarshal(text, &only); err != nil || only.UID != failed.Data.Pod.UID || only.GPUHours != 8 {
		t.Errorf("want one charge of 8 GPU-hours, got %s", text)
	}
}
