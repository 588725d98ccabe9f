package archiver_test

// This file tests the event stream while nothing is lost. Gaps, restores and retention are in follow_losses_test.go.

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver"
)

// publishNamed publishes an event about a running pod for each of the names, which have spaces between them.
func (h *harness) publishNamed(names string) {
	h.t.Helper()
	for name := range strings.FieldsSeq(names) {
		h.publish(podEvent("train", name, events.StateRunning))
	}
}

func inNamespace(namespace string, e events.Event) events.Event {
	e.Data.Namespace = namespace
	return e
}

func TestAFollowerStartsWhereItAsks(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	r.awaitReady()
	fromEmpty := r.follow("")
	emptyCursor := r.presentCursor()
	h.publishNamed("a b")
	h.awaitArchived()

	listed := r.presentCursor()
	fromPresent := r.follow("")
	// A line's end in the data must not end the event.
	h.publishEdited(podEvent("train", "c", events.StateRunning), `"pod":`, "\r\n\n\"pod\":")
	fromPresent.want("c")
	fromEmpty.want("a b c")
	r.resume(emptyCursor, "").want("a b c")
	r.follow("after=0").want("a b c")
	r.follow("after=1").want("b c")
	r.follow("cursor=" + listed).want("c")
	r.resume(listed, "after=0").want("c")

	header := fromPresent.response.Header
	if header.Get("Content-Type") != "text/event-stream" || header.Get("X-Accel-Buffering") != "no" {
		t.Errorf("the headers are %v", header)
	}
}

func TestFollowersResumeOnEitherReplicaThroughPgBouncer(t *testing.T) {
	h := newHarness(t)
	pooledURL := h.startPgBouncer()
	first, second := h.startOn(pooledURL), h.startOn(pooledURL)
	first.awaitReady()
	second.awaitReady()

	// Only one of the two ingests each event.
	onFirst, onSecond := first.follow(""), second.follow("")
	h.publishNamed("a b")
	onFirst.want("a b")
	onSecond.want("a b")

	first.stop()
	onFirst.want("<end>")
	var names []string
	for i := range 700 { // This is several pages, for the tail as for the backlog.
		names = append(names, fmt.Sprint("pod-", i))
	}
	many := strings.Join(names, " ")
	h.publishNamed(many)
	onSecond.want(many)

	restarted := h.startOn(pooledURL)
	resumed := []*follower{second.resume(onFirst.cursor, ""), restarted.resume(onFirst.cursor, "")}
	h.publishNamed("z")
	for _, f := range resumed {
		f.want(many + " z")
	}
}

// The newest events are filtered in memory and the older ones in SQL, and both must agree.
func TestFiltersAndScopesHoldLiveAndInTheBacklog(t *testing.T) {
	const operatorToken, teamToken = "reads-every-namespace", "reads-only-namespace-ml"
	h := newHarness(t)
	tokensFile := filepath.Join(t.TempDir(), "tokens.yaml")
	must(t, os.WriteFile(tokensFile, []byte("tokens: [{name: ml, secret: "+teamToken+", namespaces: [ml]}]"), 0o600))
	r := h.startWith(archiver.Config{
		DatabaseURL: h.databaseURL,
		Access:      archiver.Access{Token: operatorToken, TokensFile: tokensFile},
	})
	r.awaitReady()

	cases := []struct{ token, query, want string }{
		{operatorToken, "", "ours theirs dev node outage last"},
		{operatorToken, "namespace=ml", "ours dev last"},
		{operatorToken, "cluster=prod", "ours theirs node outage last"},
		{operatorToken, "task=train", "ours last"},
		{operatorToken, "type=taskwire.pod.failed", "theirs last"},
		{operatorToken, "cause=oom_killed", "theirs last"},
		{teamToken, "", "ours dev node last"},
		{teamToken, "cause=oom_killed", "last"},
	}
	var live []*follower
	for _, c := range cases {
		live = append(live, r.follow(c.query, "Authorization: Bearer "+c.token))
	}

	dev := podEvent("other", "dev", events.StateRunning)
	dev.Data.Cluster = "dev"
	outage := newEvent(events.AlertOpened, events.Data{Alert: &events.Alert{ID: "outage", Name: "outage"}})
	h.publish(
		podEvent("train", "ours", events.StateRunning),
		inNamespace("rival", gpuPod{task: "secret", uid: "theirs"}.failed()),
		dev,
		nodeEvent("node", second(0), nil),
		inNamespace("", outage),
		gpuPod{task: "train", uid: "last"}.failed(),
	)
	for i, c := range cases {
		live[i].want(c.want)
		r.follow("after=0&"+c.query, "Authorization: Bearer "+c.token).want(c.want)
	}
}

func TestAGroupFollowsOnlyItsNamespacesUnderThePrefix(t *testing.T) {
	h := newHarness(t)
	r, _ := h.startBehindProxy()
	r.awaitReady()
	const user = "X-Forwarded-User: ada"
	member := r.follow("", user, "X-Forwarded-Groups: learners")
	r.follow("", user, "X-Forwarded-Groups: staff").wantRefusal(http.StatusForbidden, "no group")

	h.publish(inNamespace("rival", podEvent("secret", "theirs", events.StateRunning)))
	h.publishNamed("ours")
	member.want("ours")
}

func TestAWithdrawnOrNarrowedTokenEndsItsStreams(t *testing.T) {
	const withdrawn, narrowed, kept = "token-that-is-withdrawn", "token-that-is-narrowed", "token-that-is-kept"
	h := newHarness(t)
	tokensFile := filepath.Join(t.TempDir(), "tokens.yaml")
	writeTokens := func(entries string) {
		content := "tokens: [{name: kept, secret: " + kept + "}, " + entries + "]"
		must(t, os.WriteFile(tokensFile, []byte(content), 0o600))
	}
	writeTokens("{name: a, secret: " + withdrawn + "}, {name: b, secret: " + narrowed + "}")
	r := h.startWith(archiver.Config{DatabaseURL: h.databaseURL, Access: archiver.Access{TokensFile: tokensFile}})
	r.awaitReady()
	followWith := func(token string) *follower { return r.follow("", "Authorization: Bearer "+token) }
	ofWithdrawn, ofNarrowed, ofKept := followWith(withdrawn), followWith(narrowed), followWith(kept)

	writeTokens("{name: b, secret: " + narrowed + ", namespaces: [ml]}")
	ofWithdrawn.want("<Unauthorized> <end>")
	ofNarrowed.want("<Forbidden> <end>")
	followWith(withdrawn).wantRefusal(http.StatusUnauthorized, "withdrawn")
	h.publishNamed("a")
	ofKept.want("a")
}

func TestABadRequestForTheStreamIsRefusedWithTheRightForm(t *testing.T) {
	h := newHarness(t)
	proxy := h.startPostgresProxy()
	r := h.startOn(proxy.url)
	r.awaitReady()

	for query, words := range map[string]string{
		"type=pod.failed":         "type=taskwire.pod.failed",
		"type=taskwire.pod.faild": "The verbs of pod are",
		"cause=oom":               "Did you mean oom_killed?",
		"after=-1":                "after=42",
		"cursor=42":               "position.cursor",
		"limit=5":                 "use after, cause",
	} {
		r.follow(query).wantRefusal(http.StatusBadRequest, words)
	}

	cursor := r.presentCursor()
	damaged := []string{"42", cursor[1:], cursor[:len(cursor)-1], cursor + "A"}
	for i := range cursor {
		otherLetter := "A"
		if cursor[i] == 'A' {
			otherLetter = "B"
		}
		damaged = append(damaged, cursor[:i]+otherLetter+cursor[i+1:])
	}
	for _, text := range damaged {
		r.resume(text, "").wantRefusal(http.StatusBadRequest, "Last-Event-ID")
	}

	// Without Postgres a stream ends, so that its follower can try another replica.
	open := r.follow("")
	proxy.stop()
	open.want("<end>")
	r.follow("").wantRefusal(http.StatusServiceUnavailable, "not answering")
}

// One test has both, since each has to wait ten seconds.
func TestASlowFollowerIsDroppedAndAQuietOneKeptAlive(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	r.awaitReady()
	r.follow("") // This one never reads.
	quiet := r.follow("namespace=quiet")
	quick := r.follow("")

	// Together these are more than the buffers of a socket and the archiver's pages in memory can hold.
	longText := `"` + strings.Repeat("x", 30<<10) + `",`
	padding := `"padding":[` + strings.Repeat(longText, 8) + `""],"pod":`
	for i := range 6 {
		for range 10 {
			h.publishEdited(podEvent("train", fmt.Sprint(i), events.StateRunning), `"pod":`, padding)
		}
		quick.want(strings.Repeat(fmt.Sprint(i, " "), 10))
	}
	r.awaitMetric("followers_dropped_total", 1)
	r.awaitMetric("followers", 2)

	// Keep-alives carry the quiet follower's cursor past the events that it did not ask for.
	present := r.presentCursor()
	for quiet.cursor != present {
		if block := quiet.nextBlock(); block == nil || block["data"] != "" {
			t.Fatalf("the quiet follower got %v", block)
		}
	}
}
