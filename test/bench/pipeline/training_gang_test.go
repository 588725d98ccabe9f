//go:build bench

package pipeline

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/test/bench/internal/target"
)

const (
	// bystanderCount pods take 6 s to change, which covers most of the gang's exits.
	bystanderCount = 300
	// correctionWait is how long after the gang's last exit a right message may still come.
	correctionWait = 30 * time.Second
)

// TestGang measures the failure of a job of 1,000 ranks: when its first alert comes, whether that names the culprit,
// how many logs are read for it, and how much the events of other pods are delayed meanwhile.
func TestGang(t *testing.T) {
	cluster := kube.Start(t, kube.APIOnly())
	kubelet := cluster.StartKubelet(t)
	for node := range gangNodes {
		kubelet.AddNode(t, gangNodeName(node))
	}

	scenarios := []struct {
		name     string
		lostPeer func(rank int) int
		logsOff  bool
		// wantCulprit says that the first alert must name the culprit.
		wantCulprit bool
	}{
		// This is the baseline for the other pods' delay. Its alert cannot name the culprit.
		{name: "no logs are read", lostPeer: func(int) int { return culpritRank }, logsOff: true},
		{name: "victims name the culprit", lostPeer: func(int) int { return culpritRank }, wantCulprit: true},
		// In a ring, only one victim was connected to the culprit. The others lose a victim in turn.
		// The culprit is not found then, as docs/performance.md reports. But no victim may be blamed in its place.
		{name: "victims name their neighbor", lostPeer: func(rank int) int { return (rank + 1) % gangSize }},
	}
	round := 0
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			runRounds(t, min(*rounds, 3), func(t *testing.T, report *results) {
				round++
				r := gangRound{cluster: cluster, kubelet: kubelet, number: round, lostPeer: scenario.lostPeer}
				r.logsOff = scenario.logsOff
				r.wantCulprit = scenario.wantCulprit
				r.measure(t, report)
			})
		})
	}
}

// gangRound is one failure, with services and namespaces of its own.
type gangRound struct {
	cluster  *kube.Cluster
	kubelet  *kube.Kubelet
	number   int
	lostPeer func(rank int) int
	logsOff  bool

	wantCulprit bool
}

func (r gangRound) measure(t *testing.T, report *results) {
	namespace := fmt.Sprint("gang-", r.number)
	gang := startGangJob(t, r.cluster, namespace)
	server := startNATS(t)
	inQuiet := r.createBystanders(t, "quiet")
	inFailure := r.createBystanders(t, "meanwhile")

	var flags []string
	if r.logsOff {
		flags = []string{"--log-lines", "0"}
	}
	server.startWatcher(t, r.cluster.Kubeconfig, flags...).waitUntilReady(t)
	alerts := &alertLog{namespace: namespace}
	server.startService(t, "notifier", "--webhook-url", alerts.listen(t)).waitUntilReady(t)

	quietDelays := r.startAndMeasure(t, server, inQuiet, func() {})

	gang.printErrors(t, r.kubelet, r.lostPeer)
	var firstExitAt, lastExitAt time.Time
	failureDelays := r.startAndMeasure(t, server, inFailure, func() {
		firstExitAt = time.Now()
		gang.exit(t, uint64(r.number))
		lastExitAt = time.Now()
	})

	waitFor(t, "an alert", func() bool { return len(alerts.received()) > 0 })
	waitFor(t, "the culprit's name", func() bool {
		cannotCome := r.logsOff || time.Since(lastExitAt) > correctionWait
		return cannotCome || slices.ContainsFunc(alerts.received(), namesCulprit)
	})
	report.add("first exit to last exit, s", lastExitAt.Sub(firstExitAt).Seconds())
	r.reportAlerts(t, report, alerts.received(), lastExitAt)
	report.add("log reads", float64(r.kubelet.Reads(namespace)))

	const name = "other pods, ms above the bare watch, "
	report.compare(name+"p50", quantile(failureDelays, 0.5), "no gang failing", quantile(quietDelays, 0.5))
	report.compare(name+"p99", quantile(failureDelays, 0.99), "no gang failing", quantile(quietDelays, 0.99))
}

func (r gangRound) createBystanders(t *testing.T, name string) []*corev1.Pod {
	return createBarePods(t, r.cluster, fmt.Sprint(name, "-", r.number), bystanderCount)
}

// startAndMeasure starts 50 pods a second, and runs meanwhile from the first of them. It returns the milliseconds by
// which each pod's event came after the bare watch's.
func (r gangRound) startAndMeasure(t *testing.T, server *natsServer, pods []*corev1.Pod, meanwhile func()) []float64 {
	arrived := &arrivals{}
	arrived.listenToBareWatch(t, r.cluster, pods[0].Namespace)
	arrived.listenToStream(t, server, pods[0].Namespace)

	var background sync.WaitGroup
	begin := sync.OnceFunc(func() { background.Go(meanwhile) })
	updateEach(t, r.cluster, pods, func(pod *corev1.Pod) *corev1.Pod {
		begin()
		return withStatus(pod, corev1.PodRunning)
	})
	background.Wait()
	return arrived.millisAfterBareWatch(t, string(events.PodRunning), pods)
}

// reportAlerts adds the figures about a gang's messages. A time is negative if the message came before the last exit.
func (r gangRound) reportAlerts(t *testing.T, report *results, messages []alertMessage, lastExitAt time.Time) {
	for _, message := range messages {
		t.Logf("%+.1f s: %s", message.at.Sub(lastExitAt).Seconds(), message.Alert.Title)
	}

	first := messages[0]
	blamesVictim := first.Cause.Rank != nil && *first.Cause.Rank != culpritRank && !first.Cause.Victim
	report.add("last exit to first alert, s", first.at.Sub(lastExitAt).Seconds(), target.AtMost(15))
	if !r.logsOff {
		wantNamed := target.AtLeast(1)
		if !r.wantCulprit {
			wantNamed = wantNamed.DocumentedAsMissed(0)
		}
		report.add("first alert names the culprit and its error (1 is yes)", oneIf(namesCulprit(first)), wantNamed)
		report.add("first alert blames a victim (1 is yes)", oneIf(blamesVictim), target.AtMost(0))
	}

	right := slices.IndexFunc(messages, namesCulprit)
	report.add("some message names the culprit (1 is yes)", oneIf(right >= 0))
	if right >= 0 {
		report.add("last exit to that message, s", messages[right].at.Sub(lastExitAt).Seconds())
	}
}

func namesCulprit(message alertMessage) bool {
	cause := message.Cause
	quotesError := strings.Contains(cause.Summary, "KeyError: 'label'")
	return quotesError && ptr.Equal(cause.Rank, new(culpritRank)) && cause.Fault == events.FaultUser
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// alertMessage is an alert event, and when it reached the webhook.
type alertMessage struct {
	events.Data
	at time.Time
}

// alertLog is a webhook that keeps the messages about one namespace.
type alertLog struct {
	namespace string

	mu       sync.Mutex
	messages []alertMessage
}

// listen starts the webhook, and returns its URL.
func (l *alertLog) listen(t *testing.T) string {
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event events.Event
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil || event.Data.Namespace != l.namespace {
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.messages = append(l.messages, alertMessage{Data: event.Data, at: time.Now()})
	}))
	t.Cleanup(webhook.Close)
	return webhook.URL
}

func (l *alertLog) received() []alertMessage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.messages)
}
