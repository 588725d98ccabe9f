package access

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taskwire/taskwire/internal/config/filewatch"
)

// tokenState is what the two tokens of twoTokens may read, and the value of the metric
// that says whether the tokens file is broken.
type tokenState struct {
	ops        string
	team       string
	fileBroken float64
}

// wantAfterPolls lets the guard read the tokens file so many times, and checks its state.
func (g *testGuard) wantAfterPolls(polls int, want tokenState) {
	g.t.Helper()
	time.Sleep(time.Duration(polls) * filewatch.Interval)
	synctest.Wait()

	got := tokenState{
		ops:        g.outcome(newRequest(fromLoopback, "", bearer(opsSecret))),
		team:       g.outcome(newRequest(fromLoopback, "", bearer(teamSecret))),
		fileBroken: g.gauge("taskwire_archiver_tokens_file_broken"),
	}
	if got != want {
		g.t.Errorf("got %+v, want %+v", got, want)
	}
}

func (g *testGuard) gauge(name string) float64 {
	g.t.Helper()
	families, err := g.metrics.Gather()
	if err != nil {
		g.t.Fatal(err)
	}
	for _, family := range families {
		if family.GetName() == name {
			return family.Metric[0].GetGauge().GetValue()
		}
	}
	g.t.Fatalf("there is no metric %s", name)
	return 0
}

func TestTheTokensFileReloadsAndABadOneKeepsTheOldTokens(t *testing.T) {
	path := newTokensFile(t, twoTokens)
	synctest.Test(t, func(t *testing.T) {
		guard := newTestGuard(t, Config{TokensFile: path})
		go guard.Watch(t.Context())

		// One poll catches the file cut off just before the team's namespaces.
		halfWritten, _, _ := strings.Cut(twoTokens, "  namespaces")
		writeFile(t, path, halfWritten)
		guard.wantAfterPolls(1, tokenState{ops: readsAll, team: "[batch ml]"})

		// The write finishes, with a byte order mark and CRLF as on Windows.
		complete := halfWritten + "  namespaces: [ml]\n"
		writeFile(t, path, "\ufeff"+strings.ReplaceAll(complete, "\n", "\r\n"))
		guard.wantAfterPolls(2, tokenState{ops: readsAll, team: "[ml]"})

		// The file is invalid for several polls, and then missing.
		writeFile(t, path, "tokens:\n- "+opsSecret)
		guard.wantAfterPolls(5, tokenState{ops: readsAll, team: "[ml]", fileBroken: 1})
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		guard.wantAfterPolls(2, tokenState{ops: readsAll, team: "[ml]", fileBroken: 1})

		// A valid file withdraws both tokens.
		writeFile(t, path, "tokens: []")
		guard.wantAfterPolls(2, tokenState{ops: gotUnauthorized, team: gotUnauthorized})

		if n := strings.Count(guard.logged.String(), "tokens.yaml:2: "); n != 1 {
			t.Errorf("the invalid file was logged %d times, want once:\n%s", n, &guard.logged)
		}
	})
}
