//go:build bench

package pipeline

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
)

// TestFollowers measures how soon 200 followers of the archiver's event stream get each event, and the memory that
// they add. It fails if a target is missed.
func TestFollowers(t *testing.T) {
	const (
		followerCount     = 200
		eventCount        = 1500
		maxMillisAtP99    = 250
		maxAddedMegabytes = 100
	)
	server := startNATS(t)
	databaseURL := testenv.Postgres(t)
	archiver := server.startService(t, "archiver", "--database-url", databaseURL)
	archiver.waitUntilReady(t)

	// The same load with no followers gives the memory to compare with.
	warmUp := podEvents(eventCount / 5)
	publishSteadily(t, server, warmUp)
	db := must(pgx.Connect(t.Context(), databaseURL))
	watchRows(t, db, 0, len(warmUp))
	megabytesBefore := archiver.megabytes(anonResident)

	published := podEvents(eventCount)
	arrivedAt := make([][]time.Time, followerCount)
	var followers sync.WaitGroup
	client := http.Client{Timeout: time.Minute}
	for i := range followerCount {
		//nolint:bodyclose // readArrivals closes it.
		response := must(client.Get("http://" + archiver.address + api.StreamPath))
		followers.Go(func() { arrivedAt[i] = readArrivals(t, response, published) })
	}
	writtenAt := make(chan []time.Time, 1)
	go func() { writtenAt <- watchRows(t, db, len(warmUp), eventCount) }()
	cpuBefore := archiver.cpuSeconds()
	publishedAt := publishSteadily(t, server, published)
	followers.Wait()
	if t.Failed() {
		return
	}

	rowP50, rowP99 := delayMillis(<-writtenAt, arrivedAt)
	publishP50, publishP99 := delayMillis(publishedAt, arrivedAt)
	addedMegabytes := archiver.peakPrivateMegabytes() - megabytesBefore
	cores := (archiver.cpuSeconds() - cpuBefore) / time.Since(publishedAt[0]).Seconds()

	t.Logf("ms from the row to a follower: p50 %.0f, the worst follower's p99 %.0f", rowP50, rowP99)
	t.Logf("ms from publishing to a follower: p50 %.0f, the worst follower's p99 %.0f", publishP50, publishP99)
	t.Logf("%d followers add %.1f MB at the peak; the archiver uses %.2f cores", followerCount, addedMegabytes, cores)
	if rowP99 > maxMillisAtP99 {
		t.Errorf("the delay from the row at p99 is over %d ms", maxMillisAtP99)
	}
	if addedMegabytes >= maxAddedMegabytes {
		t.Errorf("the followers add %d MB or more", maxAddedMegabytes)
	}
}

// delayMillis returns the median of all followers' delays, and the highest p99 of any one follower.
func delayMillis(since []time.Time, arrivedAt [][]time.Time) (p50, worstP99 float64) {
	var all []float64
	for _, arrivals := range arrivedAt {
		var delays []float64
		for i, arrival := range arrivals {
			delays = append(delays, arrival.Sub(since[i]).Seconds()*1000)
		}
		all = append(all, delays...)
		worstP99 = max(worstP99, quantile(delays, 0.99))
	}
	return median(all), worstP99
}

// watchRows polls until the n events after a sequence are in Postgres. For each it returns when the last poll began
// that did not find it. The row came later than that, so a delay that is counted from then is never too short.
func watchRows(t *testing.T, db *pgx.Conn, after, n int) []time.Time {
	const selectPosition = `SELECT coalesce((SELECT stream_seq FROM taskwire.read_position), 0)`
	var absentAt []time.Time
	previousPoll := time.Now()
	for len(absentAt) < n {
		time.Sleep(5 * time.Millisecond)
		poll := time.Now()
		var position int
		err := db.QueryRow(t.Context(), selectPosition).Scan(&position)
		if t.Context().Err() != nil {
			return nil // The test has failed already.
		}
		panicOn(err)
		for len(absentAt) < position-after {
			absentAt = append(absentAt, previousPoll)
		}
		previousPoll = poll
	}
	return absentAt
}

func podEvents(n int) []events.Event {
	all := make([]events.Event, n)
	for i := range all {
		all[i] = eventstest.Sample(events.PodRunning)
	}
	return all
}

// publishSteadily publishes 100 events a second, and returns when it began to publish each.
func publishSteadily(t *testing.T, server *natsServer, all []events.Event) []time.Time {
	ticker := time.NewTicker(time.Second / 100)
	defer ticker.Stop()
	var publishedAt []time.Time
	for _, event := range all {
		<-ticker.C
		publishedAt = append(publishedAt, time.Now())
		must(server.js.Publish(t.Context(), event.NATSSubject(), must(json.Marshal(event))))
	}
	return publishedAt
}

// readArrivals reads a stream, which must have exactly these events in this order, and returns when each came.
func readArrivals(t *testing.T, response *http.Response, want []events.Event) []time.Time {
	defer response.Body.Close()
	var arrivedAt []time.Time
	lines := bufio.NewScanner(response.Body)
	for len(arrivedAt) < len(want) && lines.Scan() {
		if !bytes.HasPrefix(lines.Bytes(), []byte("data:")) {
			continue
		}
		if !bytes.Contains(lines.Bytes(), []byte(want[len(arrivedAt)].ID)) {
			break
		}
		arrivedAt = append(arrivedAt, time.Now())
	}
	if len(arrivedAt) < len(want) {
		t.Errorf("a follower lost its way after %d events: %s, %v", len(arrivedAt), response.Status, lines.Err())
	}
	return arrivedAt
}
