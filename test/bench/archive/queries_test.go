//go:build bench

package archive_test

import (
	"bytes"
	"crypto/md5" //nolint:gosec // The ids in testdata are made with it.
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// A question's path has {words} that are drawn afresh for each request.
type question struct {
	path   string
	target time.Duration
	// empty marks a question whose right answer has no items.
	empty bool
}

func questions() (all []question) {
	for path := range strings.FieldsSeq(`
		changes overview overview?since=7d&namespace={team}
		tasks tasks?namespace={team} tasks?cluster=dev tasks?user={user} tasks?kind=deployment tasks?state=failed&since=24h
		tasks?state=pending,suspended tasks?cause=node_lost&namespace={team} tasks?node={node} tasks?until={time}
		tasks?selector=team%3D{team} tasks?match={task} tasks?q=llm tasks?q=memory tasks?q={number} tasks?q=train+{number}
		tasks/{task}?view=brief tasks/{recent}?view=brief tasks/{recent} tasks/{big}?view=brief tasks/{big}
		pods pods?namespace={team} pods?node={node} pods?state=failed pods?task={big}
		nodes nodes?at={time} nodes?name={node}&at={time} nodes?namespace=team-3 nodes/failures
		alerts alerts?state=open alerts?namespace={team}&since=30d
		events?after={number} events?task={recent} events?type=taskwire.pod.failed events?namespace={team}
		events/search events/search?q=insufficient+gpu events/search?q=failedmount events/search?q=probe&namespace={team} events/search?q={number}`) {
		all = append(all, question{path: path, target: 50 * time.Millisecond})
	}
	for path := range strings.FieldsSeq(`tasks?q=absent events/search?q=absent`) {
		all = append(all, question{path: path, target: 50 * time.Millisecond, empty: true})
	}
	for path := range strings.FieldsSeq(`usage?{month} usage?{month}&by=user,kind usage?since={monthAgo} usage?since={monthAgo}&by=day
		usage?since={monthAgo}&by=cause,fault usage?since={monthAgo}&namespace={team}`) {
		all = append(all, question{path: path, target: 200 * time.Millisecond})
	}
	return all
}

func taskID(n int) string {
	b := md5.Sum(fmt.Append(nil, n)) //nolint:gosec // It is no secret.
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func (a *archive) draw(path string, rnd *rand.Rand) string {
	const day = 24 * time.Hour
	ago := func(d time.Duration) time.Time { return time.Now().UTC().Add(-d) }
	month := ago(day * time.Duration(31+rnd.IntN(50)))
	return strings.NewReplacer(
		"{team}", fmt.Sprint("team-", rnd.IntN(45)), "{user}", fmt.Sprint("user-", rnd.IntN(90)), "{node}", fmt.Sprint("gpu-", rnd.IntN(a.nodes)),
		"{task}", taskID(1+rnd.IntN(a.tasks-1)), "{recent}", taskID(1+rnd.IntN(a.tasks/20)), "{big}", taskID(0),
		"{number}", fmt.Sprint(a.tasks/10+rnd.IntN(a.tasks*9/10)), "{time}", ago(time.Duration(rnd.Int64N(int64(80*day)))).Format(time.RFC3339),
		"{month}", "since="+month.Format(time.DateOnly)+"&until="+month.Add(30*day).Format(time.DateOnly),
		"{monthAgo}", ago(30*day+time.Duration(rnd.Int64N(int64(day)))).Format(time.RFC3339),
	).Replace(path)
}

// TestQueries times each route over HTTP, with the default page of 100. With
// TASKWIRE_BENCH_LARGE set, it asks an archive ten times the size in turn with the first.
// TASKWIRE_BENCH_PATHS is a regular expression that chooses among the questions.
func TestQueries(t *testing.T) {
	archives := []*archive{openArchive(t, 1)}
	if os.Getenv("TASKWIRE_BENCH_LARGE") != "" {
		archives = append(archives, openArchive(t, 10))
	}
	chosen, err := regexp.Compile(os.Getenv("TASKWIRE_BENCH_PATHS"))
	must(t, err)
	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nms\tp50\tp95\tten times: p50\tp95\tratio of p95\t")
	for _, q := range questions() {
		if chosen.MatchString(q.path) {
			_, _ = fmt.Fprintln(table, q.judge(t, q.measure(t, archives)))
		}
	}
	must(t, table.Flush())
	t.Log(report.String())
}

func (q question) measure(t *testing.T, archives []*archive) [][]time.Duration {
	const warmUp, requests = 3, 200
	rnd := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Runs must be alike.
	times, found := make([][]time.Duration, len(archives)), make([]bool, len(archives))
	for i := range warmUp + requests {
		for size, a := range archives {
			url := a.url + "/api/v1/" + a.draw(q.path, rnd)
			began := time.Now()
			body, err := get(url)
			if i >= warmUp {
				times[size] = append(times[size], time.Since(began))
			}
			must(t, err)
			found[size] = found[size] || !bytes.HasPrefix(body, []byte(`{"items":[]`))
		}
	}
	for _, some := range found {
		if some == q.empty {
			t.Errorf("%s does not measure what it should: it found items: %v", q.path, some)
		}
	}
	return times
}

// judge gives the question's row, and fails the test if it misses a target.
func (q question) judge(t *testing.T, times [][]time.Duration) string {
	row := q.path
	for _, each := range times {
		row += fmt.Sprintf("\t%.1f\t%.1f", 1000*percentile(each, 50).Seconds(), 1000*percentile(each, 95).Seconds())
	}
	p95, missed := percentile(times[0], 95), ""
	if p95 >= q.target {
		missed = " OVER " + q.target.String()
	}
	if len(times) > 1 {
		ratio := float64(percentile(times[1], 95)) / float64(p95)
		if row += fmt.Sprintf("\t%.1f", ratio); ratio > 2 {
			missed += " OVER twice"
		}
	}
	if missed != "" {
		t.Fail()
	}
	return row + "\t" + missed
}
