package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// charge is one line of the ledger.
type charge struct {
	UID       string    `json:"uid"`
	Cluster   string    `json:"cluster"`
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	From      time.Time `json:"from"`
	To        time.Time `json:"to"`
	GPUHours  float64   `json:"gpuHours"`
}

// ledger is a file of charges. It is also the only memory of what has been
// billed, so no crash can leave the two in disagreement.
type ledger struct {
	file *os.File
	// size is where the last whole line ends.
	size        int64
	billedUntil map[string]time.Time
}

func openLedger(path string) (*ledger, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	text = text[:bytes.LastIndexByte(text, '\n')+1] // A crash can leave half a line.
	l := &ledger{file: file, size: int64(len(text)), billedUntil: map[string]time.Time{}}
	for line := range bytes.Lines(text) {
		var c charge
		if err := json.Unmarshal(line, &c); err != nil {
			return nil, fmt.Errorf("%s is not a ledger: %w", path, err)
		}
		l.billedUntil[c.UID] = c.To
	}
	return l, nil
}

func (l *ledger) handle(ctx context.Context, e events.Event) error { return l.bill(ctx, e.Data) }

// bill charges the part of a pod's time that has not been charged. That is all
// or none of it, unless the pod was lost from sight and then seen again.
func (l *ledger) bill(_ context.Context, d events.Data) error {
	pod := d.Pod
	from, billed := l.billedUntil[pod.UID]
	if !billed {
		from = pod.ScheduledAt
	}
	if gpus(pod) == 0 || from.IsZero() || !pod.FinishedAt.After(from) {
		return nil
	}
	err := l.add(charge{pod.UID, d.Cluster, d.Namespace, pod.Name, from, pod.FinishedAt, gpus(pod) * pod.FinishedAt.Sub(from).Hours()})
	if err == nil {
		l.billedUntil[pod.UID] = pod.FinishedAt
	}
	return err
}

// add returns once the line is on the disk, since the event is acknowledged next.
func (l *ledger) add(c charge) error {
	line, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err := l.file.Truncate(l.size); err != nil {
		return err
	}
	n, err := l.file.WriteAt(append(line, '\n'), l.size)
	if err != nil {
		return err
	}
	if err = l.file.Sync(); err == nil {
		l.size += int64(n)
	}
	return err
}

// gpus counts whole GPUs of any maker, such as nvidia.com/gpu and amd.com/gpu.
func gpus(pod *events.Pod) (n float64) {
	for resource, amount := range pod.Requests {
		if strings.HasSuffix(resource, "/gpu") {
			n += amount
		}
	}
	return n
}
