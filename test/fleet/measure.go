package fleet

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// Result says how well the two rankings did in one month.
type Result struct {
	Jobs, Events int
	// Suspects is the repair list, and Failures the ranking by failed pods.
	Suspects, Failures Ranking
	// AlertedButNotListed names the nodes that had a suspect-node alert, and are not on the repair list.
	AlertedButNotListed []string
}

// Ranking is a list of nodes, compared with the truth.
type Ranking struct {
	Listed int
	// BadAtTop is how many of its first [BadNodes] nodes are bad, and Missed says what is wrong with the others.
	BadAtTop int
	Missed   []string
	// Bystanders are the listed nodes that never had a fault.
	Bystanders []string
}

// Check fails the test unless the repair list is good enough.
func (r Result) Check(t *testing.T) {
	t.Helper()
	if r.Suspects.BadAtTop < BadNodes-1 {
		t.Errorf("the first %d suspects lack the nodes with %q", BadNodes, r.Suspects.Missed)
	}
	if len(r.Suspects.Bystanders) > 0 {
		t.Errorf("bystanders are listed: %v", r.Suspects.Bystanders)
	}
	if len(r.AlertedButNotListed) > 0 {
		t.Errorf("nodes with an alert are not listed: %v", r.AlertedButNotListed)
	}
}

// Measure archives a month of a cluster with so many nodes, and asks for both rankings.
func Measure(t *testing.T, seed uint64, nodeCount int) Result {
	a := startArchive(t)
	var alerted []string
	w := simulate(seed, nodeCount, func(e *events.Event) {
		if e.Type == events.AlertOpened && e.Data.Alert.Rule == "suspect-node" {
			alerted = append(alerted, e.Data.Alert.Name)
		}
		a.publish(e)
	})
	a.awaitArchived()

	var suspects, failures []string
	for suspect, err := range a.client.Suspects(t.Context(), api.Query{}) {
		must(t, err)
		suspects = append(suspects, suspect.Name)
		t.Logf("%s %5.2f %-32s %s", suspect.Name, suspect.Score, w.truthAbout(suspect.Name), suspect.Summary)
	}
	for node, err := range a.client.NodeFailures(t.Context(), api.Query{Since: "30d"}) {
		must(t, err)
		failures = append(failures, node.Node)
	}

	isListed := func(name string) bool { return slices.Contains(suspects, name) }
	return Result{
		Jobs:                w.jobCount,
		Events:              a.published,
		Suspects:            w.grade(suspects),
		Failures:            w.grade(failures),
		AlertedButNotListed: slices.DeleteFunc(alerted, isListed),
	}
}

// truthAbout says what was really wrong with a node.
func (w *world) truthAbout(name string) string {
	n := w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.name() == name })]
	switch {
	case n.flaw != "":
		return n.flaw
	case n.hadFault:
		return "a one-off fault"
	}
	return "a bystander"
}

func (w *world) grade(listed []string) Ranking {
	ranking := Ranking{Listed: len(listed)}
	for _, n := range w.nodes {
		place := slices.Index(listed, n.name())
		isBad := n.flaw != ""
		switch {
		case isBad && place >= 0 && place < BadNodes:
			ranking.BadAtTop++
		case isBad:
			ranking.Missed = append(ranking.Missed, n.flaw)
		case place >= 0 && !n.hadFault:
			ranking.Bystanders = append(ranking.Bystanders, n.name())
		}
	}
	return ranking
}

// archive is an archiver with a stream and a database of its own.
type archive struct {
	t         *testing.T
	url       string
	client    *api.Client
	stream    jetstream.JetStream
	published int
}

// publishBatch is how many events may wait for the archiver.
const publishBatch = 4000

func startArchive(t *testing.T) *archive {
	server, address := testenv.NATS(t), testenv.FreeAddr(t)
	testenv.Start(t, "archiver", "--nats-url", server.URL(), "--database-url", testenv.Postgres(t), "--listen", address)
	a := &archive{t: t, url: "http://" + address}

	conn, err := nats.Connect(server.URL())
	must(t, err)
	t.Cleanup(conn.Close)
	a.stream, err = jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(2*publishBatch))
	must(t, err)
	a.client, err = api.NewClient(address)
	must(t, err)

	testenv.Eventually(t, "the stream", func() error {
		_, err := a.stream.Stream(t.Context(), events.Stream)
		return err
	})
	return a
}

func (a *archive) publish(e *events.Event) {
	body, err := json.Marshal(e)
	must(a.t, err)
	_, err = a.stream.PublishAsync(e.NATSSubject(), body)
	must(a.t, err)

	a.published++
	if a.published%publishBatch == 0 {
		a.awaitArchived()
	}
}

func (a *archive) awaitArchived() {
	<-a.stream.PublishAsyncComplete()
	testenv.Eventually(a.t, "the events to be archived", func() error {
		response, err := http.Get(a.url + api.TasksPath + "?limit=1")
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()

		var list api.List[json.RawMessage]
		if err := json.NewDecoder(response.Body).Decode(&list); err != nil {
			return err
		}
		if archived := int(list.Position.Sequence); archived < a.published {
			return fmt.Errorf("it has %d of %d", archived, a.published)
		}
		return nil
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
