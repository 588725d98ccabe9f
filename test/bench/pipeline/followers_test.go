//go:build bench

package pipeline

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
)

// TestFollowers measures how soon 200 followers of the archiver's event stream get each event, and the memory that
// they add. It fails if a target is missed.
//
// The delay is counted from before the event is published. Its row is written after that, so the delay from the row
// is shorter still.
func TestFollowers(t *testing.T) {
	const (
		followerCount     = 200
		eventCount        = 1500
		maxMillisAtP99    = 250
		maxAddedMegabytes = 100
	)
	server := startNATS(t)
	archiver := server.startService(t, "archiver", "--database-url", testenv.Postgres(t))
	archiver.waitUntilReady(t)

	// The same load with no followers gives the memory to compare with.
	warmUp := podEvents(eventCount / 5)
	publishSteadily(t, server, warmUp)
	waitFor(t, "the warm-up to be archived", func() bool {
		body, _ := archiver.get(api.PodsPath + "?task=" + warmUp[len(warmUp)-1].Data.Task.ID)
		return strings.Contains(body, "uid")
	})
	megabytesBefore := archiver.megabytes(anonResident)

	published := podEvents(eventCount)
	arrivedAt := make([][]time.Time, followerCount)
	var followers sync.WaitGroup
	client := http.Client{Timeout: time.Minute}
	for i := range followerCount {
		response := must(client.Get("http://" + archiver.address + api.StreamPath))
		followers.Go(func() { arrivedAt[i] = readArrivals(t, response, published) })
	}
	cpuBefore := archiver.cpuSeconds()
	publishedAt := publishSteadily(t, server, published)
	followers.Wait()
	if t.Failed() {
		return
	}

	var all, p99s []float64
	for _, arrivals := range arrivedAt {
		var delays []float64
		for i, arrival := range arrivals {
			delays = append(delays, arrival.Sub(publishedAt[i]).Seconds()*1000)
		}
		all = append(all, delays...)
		p99s = append(p99s, quantile(delays, 0.99))
	}
	worstP99 := slices.Max(p99s)
	addedMegabytes := archiver.peakPrivateMegabytes() - megabytesBefore
	cores := (archiver.cpuSeconds() - cpuBefore) / time.Since(publishedAt[0]).Seconds()

	t.Logf("ms from publishing to a follower: p50 %.0f, the worst follower's p99 %.0f", median(all), worstP99)
	t.Logf("%d followers add %.1f MB at the peak; the archiver uses %.2f cores", followerCount, addedMegabytes, cores)
	if worstP99 > maxMillisAtP99 {
		t.Errorf("the delay at p99 is over %d ms", maxMillisAtP99)
	}
	if addedMegabytes >= maxAddedMegabytes {
		t.Errorf("the followers add %d MB or more", maxAddedMegabytes)
	}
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
