//go:build bench

package archive_test

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// TestQueries times each route over HTTP, with the default page size of 100. The queries are in paths_test.go.
//
// If TASKWIRE_BENCH_LARGE is set, it also asks an archive of ten times the size, in turn with the first.
// TASKWIRE_BENCH_PATHS is a regular expression that chooses among the queries. Only the data that those need is
// loaded, so the value "restarted" makes a short run.
func TestQueries(t *testing.T) {
	archives := map[dataset][]*archive{}
	chosen, err := regexp.Compile(os.Getenv("TASKWIRE_BENCH_PATHS"))
	must(t, err)

	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nms\tp50\tp95\t\tten times: p50\tp95\tratio of p95\t")
	for _, q := range allQueries() {
		if !chosen.MatchString(q.path) {
			continue
		}
		if archives[q.data] == nil {
			archives[q.data] = openArchives(t, q.data)
		}
		row, passes := q.summarize(q.measure(t, archives[q.data]))
		if !passes {
			t.Fail()
		}
		_, _ = fmt.Fprintln(table, row)
	}
	must(t, table.Flush())
	t.Log(report.String())
}

// openArchives returns the dataset at its own size, and also at ten times that if it was asked for.
func openArchives(t *testing.T, data dataset) []*archive {
	archives := []*archive{openArchive(t, data, 1)}
	if os.Getenv("TASKWIRE_BENCH_LARGE") != "" {
		archives = append(archives, openArchive(t, data, 10))
	}
	return archives
}

// measure sends the query to each archive in turn, and returns the times of the requests for each archive.
func (q query) measure(t *testing.T, archives []*archive) [][]time.Duration {
	const (
		warmUpRequests = 3
		timedRequests  = 200
	)
	random := newRandom()
	times := make([][]time.Duration, len(archives))
	foundItems := make([]bool, len(archives))

	for request := range warmUpRequests + timedRequests {
		for i, a := range archives {
			url := a.url + "/api/v1/" + a.fillPlaceholders(q.path, random)
			began := time.Now()
			body, err := get(url)
			took := time.Since(began)
			must(t, err)

			if request >= warmUpRequests {
				times[i] = append(times[i], took)
			}
			if !bytes.HasPrefix(body, []byte(`{"items":[]`)) {
				foundItems[i] = true
			}
		}
	}

	wantItems := !q.wantEmpty
	for _, found := range foundItems {
		if found != wantItems {
			t.Errorf("%s does not measure what it should: it found items: %v", q.path, found)
		}
	}
	return times
}

// summarize makes the query's row of the table from what measure returned. There are two targets: the query's own
// for the first archive, and slowdownTarget for the large archive, if there is one.
func (q query) summarize(times [][]time.Duration) (row string, passes bool) {
	p50, p95 := millis(percentile(times[0], 50)), millis(percentile(times[0], 95))
	verdict, passes := q.target.Judge(p95)
	row = fmt.Sprintf("%s\t%.1f\t%.1f\t%s", q.path, p50, p95, verdict)
	if len(times) == 1 {
		return row, passes
	}

	largeP50, largeP95 := millis(percentile(times[1], 50)), millis(percentile(times[1], 95))
	slowdown := largeP95 / p95
	largeVerdict, largePasses := slowdownTarget.Judge(slowdown)
	row += fmt.Sprintf("\t%.1f\t%.1f\t%.1f\t%s", largeP50, largeP95, slowdown, largeVerdict)
	return row, passes && largePasses
}

func millis(d time.Duration) float64 { return 1000 * d.Seconds() }
