package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// charge is one line of the ledger: the GPUs that one pod held for a span of time.
type charge struct {
	UID       string    `json:"uid"`
	Cluster   string    `json:"cluster"`
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	From      time.Time `json:"from"`
	To        time.Time `json:"to"`
	GPUHours  float64   `json:"gpuHours"`
}

// ledger is a file with one charge on each line, in JSON.
//
// The file is also the only record of which pods have been billed. If that were
// stored elsewhere, a crash between the two writes would bill a pod twice or never.
type ledger struct {
	file *os.File
	// size is the offset at which the last complete line ends.
	size int64
	// billedUntil maps a pod's UID to the end of its latest charge.
	billedUntil map[string]time.Time
}

// openLedger opens or creates the file, and reads which pods it has billed.
func openLedger(path string) (*ledger, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	l := &ledger{file: file, billedUntil: map[string]time.Time{}}
	if err := l.readCharges(); err != nil {
		file.Close()
		return nil, err
	}
	return l, nil
}

// readCharges fills in size and billedUntil from the file.
func (l *ledger) readCharges() error {
	text, err := io.ReadAll(l.file)
	if err != nil {
		return err
	}

	// A crash can leave half a line at the end. Ignore it: its event was not
	// acknowledged, and will be delivered again.
	completeLines := text[:bytes.LastIndexByte(text, '\n')+1]
	l.size = int64(len(completeLines))

	for line := range bytes.Lines(completeLines) {
		var entry charge
		if err := json.Unmarshal(line, &entry); err != nil {
			return fmt.Errorf("%s is not a ledger: %w", l.file.Name(), err)
		}
		l.billedUntil[entry.UID] = entry.To
	}
	return nil
}

// Close closes the file. Every charge is already on disk.
func (l *ledger) Close() error {
	return l.file.Close()
}

// handleEvent is the subscription's handler.
func (l *ledger) handleEvent(ctx context.Context, event events.Event) error {
	return l.billPod(ctx, event.Data)
}

// billPod charges for the part of an ended pod's time that has not been charged
// yet, so it is safe to call any number of times for the same pod.
//
// Usually that part is all of the time, or none of it for a repeated event. But a
// pod that the watcher lost sight of counts as ended, and may later be seen again.
// It then gets a second charge for the rest.
func (l *ledger) billPod(_ context.Context, data events.Data) error {
	pod := data.Pod
	gpus := countGPUs(pod)
	if gpus == 0 {
		return nil
	}

	from, billedBefore := l.billedUntil[pod.UID]
	if !billedBefore {
		from = pod.ScheduledAt
	}
	if from.IsZero() {
		return nil // The pod has not been scheduled, so it has held no GPUs.
	}
	if !pod.FinishedAt.After(from) {
		return nil // The pod has not ended, or has been billed in full.
	}

	return l.appendCharge(charge{
		UID:       pod.UID,
		Cluster:   data.Cluster,
		Namespace: data.Namespace,
		Pod:       pod.Name,
		From:      from,
		To:        pod.FinishedAt,
		GPUHours:  gpus * pod.FinishedAt.Sub(from).Hours(),
	})
}

// appendCharge returns only once the charge is on disk, because the event is
// acknowledged next and will not be delivered again.
func (l *ledger) appendCharge(entry charge) error {
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	line = append(line, '\n')

	// Remove whatever a crash or a failed write left after the last complete line.
	if err := l.file.Truncate(l.size); err != nil {
		return err
	}
	if _, err := l.file.WriteAt(line, l.size); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}

	l.size += int64(len(line))
	l.billedUntil[entry.UID] = entry.To
	return nil
}

// countGPUs counts the physical devices that a pod holds, so a quarter of a shared GPU is 0.25.
func countGPUs(pod *events.Pod) float64 {
	var gpus float64
	for _, accelerator := range pod.Accelerators {
		gpus += accelerator.Devices
	}
	if len(pod.Accelerators) > 0 {
		return gpus
	}

	// A pod that an older watcher reported has only its requests.
	return pod.Requests["nvidia.com/gpu"] + pod.Requests["amd.com/gpu"]
}
