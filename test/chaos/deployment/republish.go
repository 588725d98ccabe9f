package deployment

// This file publishes old events again, as somebody might who replays a saved part of the stream.

import (
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// A republication is about the tasks that have settled last: at most this many, and at least this many.
const (
	mostRepublishedTasks  = 15
	leastRepublishedTasks = 5
)

// Republish publishes again the events of some tasks that are over and done with, and records that for the checker.
//
// If readBefore is true, it first waits for the archive to have those events, and reads what it holds. The checker then
// requires that none of it changes.
func (d *Deployment) Republish(readBefore bool) {
	var republication check.Republication
	var originals []check.Message
	tasks, settledAt := d.awaitSettledTasks()
	republication.SettledAt = settledAt
	for _, events := range tasks {
		republication.Tasks = append(republication.Tasks, events[0].Event.Data.Task.ID)
		originals = append(originals, events...)
	}

	if readBefore {
		newest := slices.MaxFunc(originals, func(a, b check.Message) int { return int(a.Seq) - int(b.Seq) })
		d.awaitArchived(newest.Event.ID)
		republication.Before = d.readArchive(republication.Tasks).Records
	}

	var stream jetstream.Stream
	d.Await("the stream to answer", func() (err error) {
		stream, err = d.NATS.js.Stream(d.t.Context(), streamName)
		return err
	})
	// The newest go first. Copies in their own order would end where the originals did, and undo any harm.
	for _, original := range slices.Backward(originals) {
		republication.Copies = append(republication.Copies, d.publishCopy(stream, original.Seq))
	}
	d.Logf("published %d events of %d tasks again", len(originals), len(tasks))
	d.republications = append(d.republications, republication)
}

// awaitSettledTasks returns the events of each task to republish, and the sequence at which those tasks were settled.
func (d *Deployment) awaitSettledTasks() (tasks [][]check.Message, settledAt uint64) {
	firstSeq := d.AwaitStreamInfo().State.FirstSeq
	isDiscarded := func(events []check.Message) bool { return events[0].Seq < firstSeq }
	d.AwaitRecorder()
	d.Await("some tasks to settle", func() error {
		stream := d.Recorder.Messages()
		settledAt = stream[len(stream)-1].Seq
		tasks = slices.DeleteFunc(check.SettledTasks(stream), isDiscarded)
		if len(tasks) < leastRepublishedTasks {
			return fmt.Errorf("%d have", len(tasks))
		}
		return nil
	})
	return tasks[:min(len(tasks), mostRepublishedTasks)], settledAt
}

// publishCopy publishes the event at a sequence again, with its subject and its body, and returns the copy's sequence.
func (d *Deployment) publishCopy(stream jetstream.Stream, seq uint64) uint64 {
	ctx := d.t.Context()
	var original *jetstream.RawStreamMsg
	d.Await("an old event to be read", func() (err error) {
		original, err = stream.GetMsg(ctx, seq)
		return err
	})

	// If an acknowledgement is lost, the id makes NATS answer the next try with the sequence of the first.
	id := jetstream.WithMsgID(rand.Text())
	var ack *jetstream.PubAck
	d.Await("a copy to be stored", func() (err error) {
		message := nats.NewMsg(original.Subject)
		message.Header.Set("Content-Type", original.Header.Get("Content-Type"))
		message.Data = original.Data
		ack, err = d.NATS.js.PublishMsg(ctx, message, id)
		return err
	})
	return ack.Sequence
}
