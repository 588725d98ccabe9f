//go:build bench

package archive_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// publishBacklog mixes the events of 2,000 jobs at a time, as a busy cluster would.
func publishBacklog(t *testing.T, url string, count int) {
	nc, err := nats.Connect(url)
	must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc, jetstream.WithPublishAsyncMaxPending(count))
	must(t, err)
	rnd := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Runs must be alike.
	running, jobs := make([][]events.Event, 2000), 0
	for sent := 0; sent < count; {
		job := &running[rnd.IntN(len(running))]
		if len(*job) == 0 {
			*job, jobs = story(jobs, []int{1, 1, 1, 1, 4}[jobs%5], time.Now().Add(-time.Hour)), jobs+1
		}
		body, err := json.Marshal((*job)[0])
		must(t, err)
		_, err = js.PublishAsync((*job)[0].NATSSubject(), body)
		must(t, err)
		if *job, sent = (*job)[1:], sent+1; sent%1000 == 0 {
			<-js.PublishAsyncComplete()
		}
	}
	<-js.PublishAsyncComplete()
}

const emptyArchive = `TRUNCATE taskwire.read_position, taskwire.task_records, taskwire.pod_records, taskwire.failed_attempts,
	taskwire.usage_steps, taskwire.event_ids, taskwire.event_log; CHECKPOINT`

// TestCatchingUp compares an archiver that reads a backlog with one COPY of the
// same rows into the same table, with its indexes. The rounds take turns.
func TestCatchingUp(t *testing.T) {
	const count, rounds, target = 50_000, 3, 0.5
	d, stream := startDatabase(t, t.TempDir()), testenv.NATS(t)
	first, _ := d.archiver(stream)
	first.Stop()
	publishBacklog(t, stream.URL(), count)

	profile := d.profile()
	var ratios []float64
	for range rounds {
		d.exec(emptyArchive)
		archived := count / d.catchUp(stream, count).Seconds()
		var rows bytes.Buffer
		tag, err := d.conn.PgConn().CopyTo(t.Context(), &rows, `COPY (SELECT * FROM taskwire.event_log ORDER BY stream_seq) TO STDOUT`)
		if must(t, err); tag.RowsAffected() != count {
			t.Fatalf("the archive has %d of %d events", tag.RowsAffected(), count)
		}
		size := rows.Len() / count
		d.exec(emptyArchive)
		began := time.Now()
		_, err = d.conn.PgConn().CopyFrom(t.Context(), &rows, `COPY taskwire.event_log FROM STDIN`)
		must(t, err)
		copied := count / time.Since(began).Seconds()
		ratios = append(ratios, archived/copied)
		t.Logf("archiver %.0f rows/s, COPY %.0f rows/s of %d bytes: %.2f", archived, copied, size, archived/copied)
	}
	t.Log(profile())
	median := percentile(ratios, 50)
	if t.Logf("ratio %.2f (%.2f to %.2f)", median, percentile(ratios, 0), percentile(ratios, 100)); median < target {
		t.Errorf("the target is %.1f", target)
	}
}

// profile starts to count the time of each statement, and returns what reports it.
func (d *database) profile() func() string {
	if !one[bool](d, `SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pg_stat_statements')`) {
		return func() string { return "for a profile, install pg_stat_statements" }
	}
	d.configure("shared_preload_libraries = pg_stat_statements")
	d.exec(`CREATE EXTENSION pg_stat_statements`)
	return func() string {
		return one[string](d, `SELECT string_agg(format(E'\n%7s ms %9s log records  %s', round(total_exec_time), wal_records,
			left(regexp_replace(query, '\s+', ' ', 'g'), 70)), '' ORDER BY total_exec_time DESC) FROM pg_stat_statements WHERE total_exec_time > 100`)
	}
}

// catchUp is the time from an archiver's start until it has stored a sequence.
func (d *database) catchUp(stream *testenv.NATSServer, sequence int) time.Duration {
	began := time.Now()
	archiver, _ := d.archiver(stream)
	defer archiver.Stop()
	for range time.Tick(20 * time.Millisecond) {
		if one[bool](d, `SELECT EXISTS (SELECT FROM taskwire.read_position WHERE stream_seq >= $1)`, sequence) {
			break
		}
		if time.Since(began) > 10*time.Minute {
			d.t.Fatal("the archiver has not caught up")
		}
	}
	return time.Since(began)
}
