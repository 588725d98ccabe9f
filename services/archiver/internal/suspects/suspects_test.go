package suspects

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/evidence"
)

const day = 24 * time.Hour

var now = time.Date(2026, 3, 31, 0, 0, 0, 0, time.UTC)

// trouble is a period of a node's own that began some time ago.
func trouble(node string, kind evidence.Kind, ago, length time.Duration) Record {
	at := now.Add(-ago)
	return Record{Node: Node{Name: node}, Kind: kind, At: at, EndedAt: at.Add(length)}
}

// failure is that of a task which had run for an hour, and lost 8 GPU-hours.
func failure(node string, kind evidence.Kind, ago time.Duration, task string) Record {
	r := trouble(node, kind, ago, 0)
	r.Task = api.IncidentTask{ID: task, Namespace: "ml"}
	r.Origin, r.Cause = task, "gpu_ecc"
	r.PodStartedAt = r.At.Add(-time.Hour)
	r.LostGPUHours = 8
	return r
}

// daily returns the failures of so many different tasks, a day apart.
func daily(node string, kind evidence.Kind, count int) []Record {
	var records []Record
	for i := range count {
		records = append(records, failure(node, kind, time.Duration(i+1)*day, fmt.Sprint(node, kind, i)))
	}
	return records
}

// oneOnEach returns a record for each of so many nodes.
func oneOnEach(nodes int, record func(node string, i int) Record) []Record {
	var records []Record
	for i := range nodes {
		records = append(records, record(fmt.Sprint("n", i), i))
	}
	return records
}

func rank(t *testing.T, records []Record, alerts ...Alert) []Entry {
	return assess(t, records, alerts...).Rank(Window{Since: now.Add(-30 * day), Until: now})
}

// assess judges a cluster of 100 nodes, in which the node "busy" has done a third of the work.
func assess(t *testing.T, records []Record, alerts ...Alert) Assessment {
	slices.SortStableFunc(records, func(a, b Record) int { return a.At.Compare(b.At) })
	assessment, err := Assess(Input{
		Since:      now.Add(-30 * day),
		Until:      now,
		Records:    records,
		Alerts:     alerts,
		NodeCounts: map[string]int{"": 100},
		WorkShares: func([]Node) (map[Node]Shares, error) { return map[Node]Shares{{Name: "busy"}: {"ml": 0.33}}, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	return assessment
}

// brief writes each entry as its name, its incidents and its lost GPU-hours.
func brief(entries []Entry) string {
	var lines []string
	for _, entry := range entries {
		suspect := entry.Suspect()
		lines = append(lines, fmt.Sprint(suspect.Name, " ", suspect.Incidents, " ", suspect.LostGPUHours))
	}
	return strings.Join(lines, ", ")
}

func TestWhichNodesAreListed(t *testing.T) {
	const minute = time.Minute
	usersBugs := oneOnEach(30, func(node string, _ int) Record { return failure(node, evidence.Exit, day, node) })
	cameLater := failure("a", evidence.Fault, day-5*minute, "y")
	cameLater.PodStartedAt = cameLater.At.Add(-minute)
	oneBug := daily("a", evidence.Exit, 9)
	for i := range oneBug {
		oneBug[i].Origin = "leader"
	}

	tests := []struct {
		name    string
		records []Record
		want    string
	}{
		{"a lost node and its tasks", []Record{
			failure("a", evidence.Lost, day+minute, "x"),
			failure("a", evidence.Lost, day+minute, "y"),
			trouble("a", evidence.Lost, day, time.Hour),
		}, "a 1 16"},
		{"a lost device and its failure", []Record{
			failure("a", evidence.Fault, day+minute, "x"), trouble("a", evidence.Device, day, time.Hour),
		}, "a 1 8"},
		{"a flap", []Record{
			trouble("a", evidence.Lost, day, time.Hour), trouble("a", evidence.Lost, day-65*minute, minute),
		}, "a 1 0"},
		{"a node that fails the next task too", []Record{failure("a", evidence.Fault, day, "x"), cameLater}, "a 2 16"},
		{"recent trouble before old", []Record{
			trouble("old", evidence.Lost, 25*day, minute),
			trouble("old", evidence.Lost, 24*day, minute),
			trouble("recent", evidence.Lost, day, minute),
			trouble("too-old", evidence.Lost, 30*day+time.Hour, minute),
			trouble("still-down", evidence.Lost, 40*day, 100*day),
		}, "still-down 1 0, recent 1 0, old 2 0"},

		{"a shutdown, the silence after it, and its task", []Record{
			failure("a", evidence.Lost, day+minute, "x"),
			trouble("a", evidence.Planned, day, minute),
			trouble("a", evidence.Lost, day-minute, time.Hour),
			trouble("a", evidence.AllDevices, day-61*minute, time.Hour),
		}, ""},
		{"a fault before a planned reboot", []Record{
			failure("a", evidence.Fault, day+minute, "x"), trouble("a", evidence.Planned, day, time.Hour),
		}, "a 1 8"},
		{"a restart of the device plugin", []Record{trouble("a", evidence.AllDevices, day, minute)}, ""},
		{"all devices gone for long", []Record{trouble("a", evidence.AllDevices, day, time.Hour)}, "a 1 0"},
		{"a switch", oneOnEach(23, func(node string, i int) Record {
			return trouble(node, evidence.Lost, day+time.Duration(i)*time.Second, time.Hour)
		}), ""},
		{"two nodes at once", oneOnEach(2, func(node string, _ int) Record {
			return trouble(node, evidence.Lost, day, time.Hour)
		}), "n0 1 0, n1 1 0"},

		{"many plain exits", slices.Concat(usersBugs, daily("a", evidence.Exit, 5)), "a 5 40"},
		{"a few plain exits", slices.Concat(usersBugs, daily("a", evidence.Exit, 3)), ""},
		{"a busy node's share of them", slices.Concat(usersBugs, daily("busy", evidence.Exit, 9)), ""},
		{"the plain exits of one bug", slices.Concat(usersBugs, oneBug), ""},
		{"one hang", daily("a", evidence.Unexplained, 1), ""},
		{"two hangs, and none elsewhere", slices.Concat(usersBugs, daily("a", evidence.Unexplained, 2)), "a 2 16"},
	}
	for _, test := range tests {
		if got := brief(rank(t, test.records)); got != test.want {
			t.Errorf("%s gives %q, want %q", test.name, got, test.want)
		}
	}
}

func TestANodeWithAnAlertIsListed(t *testing.T) {
	open := Alert{Node: Node{Name: "busy"}, OpenedAt: now.Add(-day), ResolvedAt: now.Add(100 * day)}
	if got := brief(rank(t, nil, open)); got != "busy 1 0" {
		t.Errorf("with no failure on record, the list is %q", got)
	}
	// Only the last of these is from the time of the alert.
	if got := brief(rank(t, daily("busy", evidence.Exit, 3), open)); got != "busy 1 8" {
		t.Errorf("with failures that chance could explain, the list is %q", got)
	}
}

func TestAShorterWindowKeepsTheVerdictAndCountsOnlyItsOwnIncidents(t *testing.T) {
	records := append(daily("exits", evidence.Exit, 5), trouble("lost", evidence.Lost, 9*day, time.Hour))
	open := Alert{Node: Node{Name: "alerted"}, OpenedAt: now.Add(-5 * day), ResolvedAt: now.Add(100 * day)}
	assessment := assess(t, records, open)

	entries := assessment.Rank(Window{Since: now.Add(-36 * time.Hour), Until: now})

	if got, want := brief(entries), "exits 1 8, alerted 1 0"; got != want {
		t.Fatalf("the list is %q, want %q", got, want)
	}
	const want = "It was the first to fail once, and over a longer time more often than a sound node."
	if got := entries[0].Suspect().Summary; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	wholeMonth := assessment.Rank(Window{Since: now.Add(-30 * day), Until: now})
	if got, want := brief(wholeMonth), "exits 5 40, alerted 1 0, lost 1 0"; got != want {
		t.Errorf("afterwards the month's list is %q, want %q", got, want)
	}
}

func TestTheSummaryNamesEachKindOfIncident(t *testing.T) {
	records := slices.Concat(daily("a", evidence.Exit, 4), []Record{
		trouble("a", evidence.Device, 10*day, time.Hour),
		trouble("a", evidence.Device, 11*day, time.Hour),
		trouble("a", evidence.Lost, 12*day, time.Hour),
		failure("a", evidence.Fault, 13*day, "x"),
	})
	const want = "It lost a device twice, was lost once, made tasks fail once (gpu_ecc) " +
		"and was the first to fail 4 times, where a sound node would be less than once."
	if got := rank(t, records)[0].Suspect().Summary; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheChanceOfSoManyFailures(t *testing.T) {
	tests := []struct {
		hits, tries  int
		chance, want float64
	}{
		{hits: 4, tries: 4, chance: 0.25, want: 1.0 / 256},
		{hits: 2, tries: 3, chance: 0.5, want: 0.5},
		{hits: 3, tries: 3, chance: 1, want: 1},
		{hits: 5001, tries: 10001, chance: 0.5, want: 0.5},
	}
	for _, test := range tests {
		if got := chanceOfAtLeast(test.hits, test.tries, test.chance); math.Abs(got-test.want) > 1e-6 {
			t.Errorf("%+v gives %v", test, got)
		}
	}
}
