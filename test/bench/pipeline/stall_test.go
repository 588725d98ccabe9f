//go:build bench

package pipeline

import (
	"crypto/rand"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal"
)

// TestStall shows where the rare long delays in TestLatency come from, with no Taskwire involved.
//
// nats-server keeps a stream in files of 8 MiB. It compresses each one when it is full, and meanwhile holds that file's
// lock. A fenced write names the last marker, which the server then looks up in that same file.
func TestStall(t *testing.T) {
	writers := []struct {
		name string
		bareWriter
	}{
		{"fenced and compressed", bareWriter{isFenced: true, compression: jetstream.S2Compression}},
		{"not fenced", bareWriter{compression: jetstream.S2Compression}},
		{"not compressed", bareWriter{isFenced: true, compression: jetstream.NoCompression}},
	}
	runRounds(t, min(*rounds, 3), func(t *testing.T, report *results) {
		for _, writer := range writers {
			millis := writer.timeWrites(t, startNATS(t))
			slices.Sort(millis)
			// If the end of each file holds up one write, these are those writes.
			slowest := millis[len(millis)-fullFiles:]
			report.add(writer.name+": ms, the slowest writes", median(slowest))
			report.add(writer.name+": ms, p99", quantile(millis, 0.99))
		}
	})
}

// fullFiles is how many of the stream's files a bareWriter fills.
const fullFiles = 5

// bareWriter publishes one message at a time to a stream like Taskwire's.
type bareWriter struct {
	isFenced    bool
	compression jetstream.StoreCompression
}

// timeWrites returns how many milliseconds each write took.
func (w bareWriter) timeWrites(t *testing.T, server *natsServer) []float64 {
	const (
		eventSubject  = "event"
		markerSubject = "fence"
		fileBytes     = 8 << 20
		messageBytes  = 8 << 10
		markerEvery   = 100
		// A few more writes than fill the files make sure that the last of them ends too.
		writes = fullFiles*fileBytes/messageBytes + 100
	)
	must(server.js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name:        "BARE",
		Subjects:    []string{eventSubject, markerSubject},
		MaxBytes:    journal.DefaultMaxBytes,
		Compression: w.compression,
	}))

	message := make([]byte, messageBytes)
	var fence []jetstream.PublishOpt
	millis := make([]float64, writes)
	for i := range millis {
		if w.isFenced && i%markerEvery == 0 {
			marker := must(server.js.Publish(t.Context(), markerSubject, nil))
			fence = []jetstream.PublishOpt{jetstream.WithExpectLastSequenceForSubject(marker.Sequence, markerSubject)}
		}
		// A part of each event does not compress: its ids and its sealed headers.
		must(rand.Read(message[:messageBytes/4]))

		began := time.Now()
		must(server.js.Publish(t.Context(), eventSubject, message, fence...))
		millis[i] = time.Since(began).Seconds() * 1000
	}
	return millis
}
