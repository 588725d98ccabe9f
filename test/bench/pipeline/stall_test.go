//go:build bench

package pipeline

import (
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal"
)

// TestStall shows where the rare long delays in TestLatency come from, with no Taskwire involved. nats-server keeps a
// stream in files of 8 MiB, and compresses each one when it is full. Meanwhile it holds that file's lock.
func TestStall(t *testing.T) {
	runRounds(t, min(*rounds, 3), func(t *testing.T, report *results) {
		for _, compression := range []jetstream.StoreCompression{jetstream.S2Compression, jetstream.NoCompression} {
			atFileEnds, elsewhere := measureBareDelays(t, startNATS(t), compression)
			name := "compression " + compression.String() + ": ms from publishing to delivery, "
			report.add(name+"at a file's end", median(atFileEnds))
			report.add(name+"elsewhere, p99.9", quantile(elsewhere, 0.999))
		}
	})
}

// measureBareDelays publishes one message at a time to a stream like Taskwire's, and waits for a consumer to get it.
// It returns the longest delay around the end of each file, and all the other delays, in milliseconds.
func measureBareDelays(
	t *testing.T, server *natsServer, compression jetstream.StoreCompression,
) (atFileEnds, elsewhere []float64) {
	const (
		files           = 3
		messagesPerFile = 1024
		// With its subject and the server's own 30 bytes, a message takes 8 KiB.
		subject      = "bare"
		messageBytes = 8192 - len(subject) - 30
		// nearEnd is how many messages into a file still count as the end of the one before.
		nearEnd = 10
	)
	stream := must(server.js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name:        "BARE",
		Subjects:    []string{subject},
		MaxBytes:    journal.DefaultMaxBytes,
		Compression: compression,
	}))
	deliveries := must(must(stream.OrderedConsumer(t.Context(), jetstream.OrderedConsumerConfig{})).Messages())
	defer deliveries.Stop()

	// A pod in protobuf compresses about as well as events do.
	message := slices.Repeat(must(trainingPod("pod").Marshal()), 10)[:messageBytes]
	delays := make([]float64, files*messagesPerFile+nearEnd)
	for i := range delays {
		began := time.Now()
		must(server.js.Publish(t.Context(), subject, message))
		must(deliveries.Next())
		delays[i] = time.Since(began).Seconds() * 1000
	}

	for end := messagesPerFile; end < len(delays); end += messagesPerFile {
		atFileEnds = append(atFileEnds, slices.Max(delays[end:end+nearEnd]))
		elsewhere = append(elsewhere, delays[end-messagesPerFile+nearEnd:end]...)
	}
	return atFileEnds, elsewhere
}
