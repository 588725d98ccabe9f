//go:build bench

package archive_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/test/bench/internal/target"
)

var rounds = flag.Int("rounds", 3, "how often TestCatchingUp repeats its measurement")

// TestCatchingUp compares an archiver that reads a backlog with one COPY of the same rows into the same table, with
// its indexes. The two take turns, so that a change in the machine's load affects both.
func TestCatchingUp(t *testing.T) {
	const backlog = 50_000
	wantRatio := target.AtLeast(0.33).DocumentedAsMissed(0.12)

	db := startDatabase(t, t.TempDir())
	server := testenv.NATS(t)
	db.migrate(server)
	publishBacklog(t, server.URL(), backlog)

	profile := db.startProfile()
	var ratios []float64
	for range *rounds {
		db.emptyArchive()
		archiverRate := backlog / db.timeCatchUp(server, backlog).Seconds()

		rows := db.exportEvents(backlog)
		bytesPerRow := rows.Len() / backlog
		db.emptyArchive()
		copyRate := backlog / db.timeCopy(rows).Seconds()

		ratio := archiverRate / copyRate
		ratios = append(ratios, ratio)
		t.Logf("archiver %.0f rows/s, COPY %.0f rows/s of %d bytes: %.2f", archiverRate, copyRate, bytesPerRow, ratio)
	}

	t.Log(profile())
	median := percentile(ratios, 50)
	verdict, passes := wantRatio.Judge(median)
	t.Logf("ratio %.2f (%.2f to %.2f)  %s", median, percentile(ratios, 0), percentile(ratios, 100), verdict)
	if !passes {
		t.Fail()
	}
}

// publishBacklog publishes count events. It mixes those of 2,000 Jobs at a time, as a busy cluster would.
func publishBacklog(t *testing.T, url string, count int) {
	const (
		concurrentJobs = 2000
		batchSize      = 1000
	)
	jobSizes := []int{1, 1, 1, 1, 4}

	conn, err := nats.Connect(url)
	must(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(count))
	must(t, err)

	random := newRandom()
	unsent := make([][]events.Event, concurrentJobs) // Each slot has the remaining events of one Job.
	nextJob := 0
	for sent := 1; sent <= count; sent++ {
		slot := random.IntN(concurrentJobs)
		if len(unsent[slot]) == 0 {
			pods := jobSizes[nextJob%len(jobSizes)]
			unsent[slot] = jobEvents(nextJob, pods, time.Now().Add(-time.Hour))
			nextJob++
		}
		event := unsent[slot][0]
		unsent[slot] = unsent[slot][1:]

		body, err := json.Marshal(event)
		must(t, err)
		_, err = js.PublishAsync(event.NATSSubject(), body)
		must(t, err)
		if sent%batchSize == 0 {
			<-js.PublishAsyncComplete()
		}
	}
	<-js.PublishAsyncComplete()
}

// emptyArchive also removes the read position, so that the next archiver reads the stream from its start.
func (db *database) emptyArchive() {
	db.exec(`
		TRUNCATE taskwire.read_position, taskwire.task_records, taskwire.pod_records, taskwire.failed_attempts,
			taskwire.usage_steps, taskwire.event_ids, taskwire.event_log, taskwire.node_evidence, taskwire.node_work,
			taskwire.task_usage;
		CHECKPOINT`)
}

// timeCatchUp returns the time from an archiver's start until it has stored the message with the given sequence.
func (db *database) timeCatchUp(server *testenv.NATSServer, sequence int) time.Duration {
	const hasStored = `SELECT EXISTS (SELECT FROM taskwire.read_position WHERE stream_seq >= $1)`

	began := time.Now()
	archiver, _ := db.startArchiver(server)
	defer archiver.Stop()
	for range time.Tick(20 * time.Millisecond) {
		if queryValue[bool](db, hasStored, sequence) {
			break
		}
		if time.Since(began) > 10*time.Minute {
			db.t.Fatal("the archiver has not caught up")
		}
	}
	return time.Since(began)
}

// exportEvents returns the archived events in COPY's text format. It fails the test unless there are want of them.
func (db *database) exportEvents(want int64) *bytes.Buffer {
	const export = `COPY (SELECT * FROM taskwire.event_log ORDER BY stream_seq) TO STDOUT`

	var rows bytes.Buffer
	tag, err := db.conn.PgConn().CopyTo(db.t.Context(), &rows, export)
	must(db.t, err)
	if tag.RowsAffected() != want {
		db.t.Fatalf("the archive has %d of %d events", tag.RowsAffected(), want)
	}
	return &rows
}

// timeCopy returns how long it takes to copy the exported rows back.
func (db *database) timeCopy(rows *bytes.Buffer) time.Duration {
	began := time.Now()
	_, err := db.conn.PgConn().CopyFrom(db.t.Context(), rows, `COPY taskwire.event_log FROM STDIN`)
	must(db.t, err)
	return time.Since(began)
}

// selectProfile makes a line for each statement that took over 100 ms in all, with the slowest first.
const selectProfile = `
	SELECT string_agg(
		format(
			E'\n%7s ms %9s log records  %s',
			round(total_exec_time),
			wal_records,
			left(regexp_replace(query, '\s+', ' ', 'g'), 70)
		),
		'' ORDER BY total_exec_time DESC
	)
	FROM pg_stat_statements
	WHERE total_exec_time > 100`

// startProfile makes Postgres count the time of each statement, and returns a function that reports the counts.
func (db *database) startProfile() (report func() string) {
	const isInstalled = `SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_stat_statements')`
	if !queryValue[bool](db, isInstalled) {
		return func() string { return "for a profile, install pg_stat_statements" }
	}

	db.restartWith("shared_preload_libraries = pg_stat_statements")
	db.exec(`CREATE EXTENSION pg_stat_statements`)
	return func() string { return queryValue[string](db, selectProfile) }
}
