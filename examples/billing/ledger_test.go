package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
)

// This shows how to test a handler without a cluster or a server.
func TestOnlyAnEndedPodWithGPUsIsBilledAndOnlyOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.jsonl")
	ledger, err := openLedger(path)
	if err != nil {
		t.Fatal(err)
	}
	defer ledger.Close()

	// Every sample pod has held 8 GPUs for an hour.
	failed := eventstest.Sample(events.PodFailed)
	stillRunning := eventstest.Sample(events.PodRunning)
	withoutGPUs := eventstest.Sample(events.PodSucceeded)
	delete(withoutGPUs.Data.Pod.Requests, "nvidia.com/gpu")
	withoutGPUs.Data.Pod.Accelerators = nil
	notAPod := eventstest.Sample(events.NodeReady)

	// Deliver applies the subscription's filters, and delivers each event twice.
	sub := newSubscription("billing", events.Archive{}, ledger)
	eventstest.Deliver(t, sub, ledger.handleEvent, stillRunning, failed, withoutGPUs, notAPod)

	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var got charge
	if err := json.Unmarshal(text, &got); err != nil {
		t.Fatalf("want exactly one charge, got %q: %v", text, err)
	}
	if got.UID != failed.Data.Pod.UID || got.GPUHours != 8 {
		t.Errorf("want 8 GPU-hours for the failed pod, got %+v", got)
	}
}

func TestAShareOfAGPUIsBilledAsThatShare(t *testing.T) {
	pod := eventstest.Sample(events.PodSucceeded).Data.Pod
	pod.Accelerators = []events.PodAccelerator{{Resource: "nvidia.com/gpu", Devices: 0.25}}
	if got := countGPUs(pod); got != 0.25 {
		t.Errorf("want 0.25 GPUs, got %g", got)
	}
}
