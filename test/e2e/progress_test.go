package e2e

// This file tests a watcher and a notifier that have work and make no progress.

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

func TestAStalledWatcherSaysWhy(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, kube.APIOnly())
	runWatcher := func(t *testing.T, natsURL, name string, resources ...string) *watchedService {
		w := runWatched(t, func(ctx context.Context, env services.Env) error {
			return watcher.Run(ctx, watcher.Config{
				Env:        env,
				NATS:       services.NATS{URL: natsURL},
				Kubeconfig: cluster.Kubeconfig,
				Cluster:    name,
				Resources:  resources,
			})
		})
		w.awaitReady(t)
		return w
	}

	t.Run("a queue that does not drain while the markers are stored", func(t *testing.T) {
		t.Parallel()
		natsURL := testenv.NATS(t).URL()
		leader := runWatcher(t, natsURL, "queue")
		js := connectJetStream(t, natsURL)
		lift := fillSubject(t, js, "taskwire.queue.ml.pod.created")

		pods := cluster.runShortLivedPods(t, "held-", 1)
		leader.awaitStall(t, "store", "per subject exceeded")
		leader.awaitNotReady(t, "per subject exceeded")

		lift()
		leader.awaitRecovery(t, "store")
		pods.checkPublishedOnce(t, subscribe(t, natsURL))
	})

	t.Run("a custom kind whose first list never works", func(t *testing.T) {
		t.Parallel()
		cluster.installUnconvertibleKind(t)
		leader := runWatcher(t, testenv.NATS(t).URL(), "custom", "widgets.example.com")

		leader.awaitStall(t, "watch plain:widgets.example.com", "")
		leader.awaitReady(t)
	})

	t.Run("a standby that is sent nothing", func(t *testing.T) {
		t.Parallel()
		natsURL := testenv.NATS(t).URL()
		runWatcher(t, natsURL, "standby")
		standby := runWatcher(t, natsURL, "standby")

		resume := pauseConsumers(t, connectJetStream(t, natsURL))
		standby.awaitStall(t, "standby", "nothing is read from the stream")
		standby.awaitNotReady(t, "nothing is read from the stream")
		resume()
		standby.awaitRecovery(t, "standby")
	})
}

// installUnconvertibleKind defines widgets.example.com, and stores one. The API server then cannot list them in the
// version that it prefers, because nothing listens at the address of their conversion webhook.
func (c testCluster) installUnconvertibleKind(t *testing.T) {
	t.Helper()
	c.installCRD(t, "example.com", "Widget").create(t, "first", "spec: {}")
	definitions := customKind{client: c.crds()}
	definitions.patch(t, "widgets.example.com", `
spec:
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://`+testenv.FreeAddr(t)+`"}}`)
	testenv.Eventually(t, "the second version", func() error {
		_, err := c.Client.Discovery().ServerResourcesForGroupVersion("example.com/v2")
		return err
	})
}

// fillSubject makes the stream refuse further messages on one subject, until lift is called.
func fillSubject(t *testing.T, js jetstream.JetStream, subject string) (lift func()) {
	t.Helper()
	const limit = 200 // The markers' subject takes several minutes to reach it.
	original := must(js.Stream(t.Context(), events.Stream))(t).CachedInfo().Config
	limited := original
	limited.Discard = jetstream.DiscardNew
	limited.DiscardNewPerSubject = true
	limited.MaxMsgsPerSubject = limit
	must(js.UpdateStream(t.Context(), limited))(t)
	for range limit {
		must(js.Publish(t.Context(), subject, nil))(t)
	}

	return func() { must(js.UpdateStream(t.Context(), original))(t) }
}

func runNotifier(t *testing.T, natsURL, webhookURL string) *watchedService {
	return runWatched(t, func(ctx context.Context, env services.Env) error {
		return notifier.Run(ctx, notifier.Config{Env: env, NATS: services.NATS{URL: natsURL}, WebhookURL: webhookURL})
	})
}

func TestANotifierThatIsSentNothingIsStalled(t *testing.T) {
	t.Parallel()
	natsURL := testenv.NATS(t).URL()
	leader := runNotifier(t, natsURL, "")
	leader.awaitReady(t)
	js := connectJetStream(t, natsURL)
	testenv.Eventually(t, "the readers of the core and of the log's worker", func() error {
		if count := must(js.Stream(t.Context(), events.Stream))(t).CachedInfo().State.Consumers; count != 2 {
			return fmt.Errorf("there are %d", count)
		}
		return nil
	})

	resume := pauseConsumers(t, js)
	for _, work := range []string{"decide", "sink log"} {
		leader.awaitStall(t, work, "nothing is read from the stream")
		leader.awaitNotReady(t, work+" is stalled")
	}
	resume()
	leader.awaitRecovery(t, "decide")
}

func TestSnapshotsThatKeepFailingAreAStall(t *testing.T) {
	t.Parallel()
	natsURL := testenv.NATS(t).URL()
	js := connectJetStream(t, natsURL)
	bucket := must(js.CreateObjectStore(t.Context(), jetstream.ObjectStoreConfig{Bucket: journal.SnapshotBucket}))(t)
	noError(t, bucket.Seal(t.Context()))

	leader := runNotifier(t, natsURL, "")
	leader.awaitStall(t, "snapshot", "sealed")
	leader.awaitNotReady(t, "sealed")

	noError(t, js.DeleteObjectStore(t.Context(), journal.SnapshotBucket))
	leader.awaitRecovery(t, "snapshot")
}

func TestASinkThatIsDownIsAStallThatLeavesTheNotifierReady(t *testing.T) {
	t.Parallel()
	var isBack atomic.Bool
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !isBack.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(webhook.Close)
	natsURL := testenv.NATS(t).URL()
	leader := runNotifier(t, natsURL, webhook.URL+"/"+secret)
	leader.awaitReady(t)

	failure := events.New("failure", events.TaskFailed, time.Now(), eventstest.Sample(events.TaskFailed).Data)
	must(connectJetStream(t, natsURL).Publish(t.Context(), failure.NATSSubject(), must(json.Marshal(failure))(t)))(t)
	leader.awaitStall(t, "sink webhook", "503")
	leader.awaitReady(t)
	if strings.Contains(leader.log(), secret) {
		t.Error("the log shows the sink's address")
	}

	isBack.Store(true)
	leader.awaitRecovery(t, "sink webhook")
}

func TestAStartThatKeepsFailingIsPacedAndIsAStall(t *testing.T) {
	t.Parallel()
	natsURL := testenv.NATS(t).URL()
	// Each snapshot costs one start. With the pauses, this many take longer than the test waits.
	const snapshots = 60
	storeUnreadableSnapshots(t, natsURL, journal.NotifierRole, snapshots)

	replica := runWatched(t, func(ctx context.Context, env services.Env) error {
		env.StallAfter = 500 * time.Millisecond
		return notifier.Run(ctx, notifier.Config{Env: env, NATS: services.NATS{URL: natsURL}})
	})
	testenv.Eventually(t, "a stall", func() error {
		if tries := strings.Count(replica.log(), `"message":"standing by again"`); tries >= snapshots {
			return backoff.Permanent(fmt.Errorf("it has started again %d times", tries))
		}
		return replica.checkGauge("readiness", 1)
	})
	replica.awaitStall(t, "readiness", "reading snapshot")
}

// noState is the state of a journal follower that has no use for the records.
type noState struct{}

func (noState) Fold(*events.Event, []byte) error { return nil }

// storeUnreadableSnapshots stores snapshots that are intact, but have a record that no core takes.
func storeUnreadableSnapshots(t *testing.T, natsURL, role string, count int) {
	t.Helper()
	stream := must(journal.Open(t.Context(), services.NATS{URL: natsURL}, zerolog.Nop()))(t)
	defer stream.Close()
	follower := stream.Follow(journal.Role{Name: role, Events: "taskwire.none.>"}, noState{})
	writer := must(follower.Lead(t.Context(), func() bool { return true }))(t)
	defer writer.Close(t.Context(), nil)

	records := []record.Record{{Private: "not an object"}}
	writer.SnapshotIfDue(func() iter.Seq[record.Record] { return slices.Values(records) })
	awaitText(t, func() string { return fmt.Sprint(must(stream.Snapshots(t.Context()))(t)) }, role)

	first := must(stream.Snapshots(t.Context()))(t)[role][0]
	bucket := must(connectJetStream(t, natsURL).ObjectStore(t.Context(), journal.SnapshotBucket))(t)
	content := must(bucket.GetBytes(t.Context(), first))(t)
	for i := 1; i < count; i++ {
		must(bucket.PutBytes(t.Context(), fmt.Sprintf("%s/%020d", role, i), content))(t)
	}
}
