package archiver_test

// Routine events are partitioned by day. Those whose day has no partition go to the table event_log_other.

import (
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// selectEventPartitions gives each event's name, and the last part of its partition's name: a day, or "other".
const selectEventPartitions = `
SELECT name, split_part(tableoid::regclass::text, '_', 3)
FROM taskwire.event_log
ORDER BY stream_seq`

// partitionDay writes a day as the names of partitions do.
func partitionDay(t time.Time) string { return t.UTC().Format("20060102") }

func TestOnlyPlausibleTimesGetPartitions(t *testing.T) {
	h := newHarness(t)
	now := time.Now()
	lastWeek := now.AddDate(0, 0, -6)
	h.publish(
		podEventAt("now", now),
		podEventAt("last-week", lastWeek),
		podEventAt("epoch", time.Unix(0, 0)),
		// In UTC these two are outside the years 1 to 9999, so the archive moves them to the nearer end of that range.
		podEventAt("first", time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)),
		podEventAt("last", time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -5*3600))),
	)
	r := h.start()
	h.awaitArchived()

	h.wantRows(selectEventPartitions,
		"now|"+partitionDay(now),
		"last-week|"+partitionDay(lastWeek),
		"epoch|other",
		"first|other",
		"last|other",
	)
	h.wantRows(countRoutinePartitions, "3")

	var years []int
	for _, e := range r.task("train").Timeline {
		years = append(years, e.Time.Year())
	}
	want := []int{1, 1970, lastWeek.UTC().Year(), now.UTC().Year(), 9999}
	if !slices.Equal(years, want) {
		t.Errorf("the timeline's years are %v, want %v", years, want)
	}
}

func TestALongQueryDelaysANewPartitionButNotArchiving(t *testing.T) {
	h := newHarness(t)
	h.start().awaitReady()
	now := time.Now()

	// While this transaction is open, its locks keep the archiver from adding a partition.
	conn, err := pgx.Connect(t.Context(), h.databaseURL)
	must(t, err)
	_, err = conn.Exec(t.Context(), `BEGIN; SELECT count(*) FROM taskwire.events`)
	must(t, err)
	h.publish(podEventAt("during", now))
	h.awaitArchived()
	h.wantRows(selectEventPartitions, "during|other")

	// The next event creates the partition, and the earlier one moves into it.
	_, err = conn.Exec(t.Context(), `COMMIT`)
	must(t, err)
	must(t, conn.Close(t.Context()))
	h.publish(podEventAt("after", now))
	h.awaitArchived()
	h.wantRows(selectEventPartitions, "during|"+partitionDay(now), "after|"+partitionDay(now))
}
