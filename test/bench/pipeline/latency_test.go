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

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/test/bench/internal/target"
)

// TestLatency measures how much later than a bare watch a NATS subscriber or a webhook hears of a change. It changes
// 50 pods a second. The pods have no owner, so each is its own task.
func TestLatency(t *testing.T) {
	const podCount = 500
	cluster := kube.Start(t, kube.APIOnly())

	round := 0
	runRounds(t, min(*rounds, 5), func(t *testing.T, report *results) {
		round++
		namespace := fmt.Sprint("round-", round)
		pods := createBarePods(t, cluster, namespace, podCount)

		server := startNATS(t)
		server.startWatcher(t, cluster.Kubeconfig).waitUntilReady(t)
		arrived := &arrivals{}
		arrived.listenToBareWatch(t, cluster, namespace)
		arrived.listenToStream(t, server, namespace)
		webhookURL := arrived.listenAsWebhook(t)
		server.startService(t, "notifier", "--webhook-url", webhookURL).waitUntilReady(t)

		reportDelays := func(name, source string, wantP50, wantP99 float64) {
			delays := arrived.millisAfterBareWatch(t, source, pods)
			report.add(name+", ms above the bare watch, p50", quantile(delays, 0.5), target.AtMost(wantP50))
			report.add(name+", ms above the bare watch, p99", quantile(delays, 0.99), target.AtMost(wantP99))
			report.add(name+", ms above the bare watch, slowest", slices.Max(delays))
		}

		// This change makes both pod.running and task.running.
		updateEach(t, cluster, pods, func(pod *corev1.Pod) *corev1.Pod { return withStatus(pod, corev1.PodRunning) })
		reportDelays("several events", string(events.PodRunning), 8, 25)

		updateEach(t, cluster, pods, func(pod *corev1.Pod) *corev1.Pod {
			pod.Status.Message = "changed"
			return pod
		})
		reportDelays("a lone event", string(events.PodUpdated), 2, 10)

		// The pods run out of memory. No log can improve on that cause, so their alerts wait for none.
		updateEach(t, cluster, pods, func(pod *corev1.Pod) *corev1.Pod { return withStatus(pod, corev1.PodFailed) })
		reportDelays("failure to webhook", fromWebhook, 50, 50)
		arrived.reportStagesOfSlowestFailure(t, report, pods)
	})
}

// reportStagesOfSlowestFailure says where the failure that took longest to reach the webhook spent its time.
func (a *arrivals) reportStagesOfSlowestFailure(t *testing.T, report *results, pods []*corev1.Pod) {
	millisUntil := func(source string) []float64 { return a.millisAfterBareWatch(t, source, pods) }
	untilWebhook := millisUntil(fromWebhook)
	slowest := slices.Index(untilWebhook, slices.Max(untilWebhook))
	untilFailure := millisUntil(string(events.PodFailed))[slowest]
	untilAlert := millisUntil(string(events.AlertOpened))[slowest]

	report.add("the slowest failure, ms from the bare watch to its event", untilFailure)
	report.add("the slowest failure, ms from its event to its alert", untilAlert-untilFailure)
	report.add("the slowest failure, ms from its alert to the webhook", untilWebhook[slowest]-untilAlert)
}

// createBarePods creates a namespace, and in it n scheduled pods that have no owner.
func createBarePods(t *testing.T, cluster *kube.Cluster, namespace string, n int) []*corev1.Pod {
	cluster.Namespace(t, namespace)
	client := cluster.Client.CoreV1().Pods(namespace)

	pods := make([]*corev1.Pod, n)
	for i := range pods {
		pod := trainingPod(fmt.Sprint("pod-", i))
		pod.Namespace = namespace
		pod.Spec.NodeName = "gpu-1"
		pods[i] = must(client.Create(t.Context(), pod, metav1.CreateOptions{}))
	}
	return pods
}

// updateEach changes the status of 50 pods a second, and replaces each element of pods with what the server stored.
func updateEach(t *testing.T, cluster *kube.Cluster, pods []*corev1.Pod, change func(*corev1.Pod) *corev1.Pod) {
	time.Sleep(3 * time.Second) // Let the timers that the previous changes have set fire first.

	client := cluster.Client.CoreV1().Pods(pods[0].Namespace)
	ticker := time.NewTicker(time.Second / 50)
	defer ticker.Stop()
	for i, pod := range pods {
		<-ticker.C
		pods[i] = must(client.UpdateStatus(t.Context(), change(pod), metav1.UpdateOptions{}))
	}
}

// The sources of arrivals. For an event on the stream, the source is the event's type.
const (
	fromBareWatch = "watch"
	fromWebhook   = "webhook"
)

// arrivals holds when each listener first heard of each change. A key is a source and a pod's name, which is also its
// task's, and for the bare watch a resource version. All listeners run in this process, so they share one clock.
type arrivals struct {
	times sync.Map
}

func (a *arrivals) record(keyParts ...string) {
	a.times.LoadOrStore(strings.Join(keyParts, " "), time.Now())
}

// await waits until a key has been recorded, and returns when that was.
func (a *arrivals) await(t *testing.T, keyParts ...string) time.Time {
	key := strings.Join(keyParts, " ")
	var arrivedAt any
	waitFor(t, key, func() (found bool) {
		arrivedAt, found = a.times.Load(key)
		return found
	})
	return arrivedAt.(time.Time)
}

// millisAfterBareWatch returns, for the latest change of each pod, how long after the bare watch source heard of it.
func (a *arrivals) millisAfterBareWatch(t *testing.T, source string, pods []*corev1.Pod) []float64 {
	var delays []float64
	for _, pod := range pods {
		heardAt := a.await(t, source, pod.Name)
		watchedAt := a.await(t, fromBareWatch, pod.Name, pod.ResourceVersion)
		delays = append(delays, heardAt.Sub(watchedAt).Seconds()*1000)
	}
	return delays
}

func (a *arrivals) listenToBareWatch(t *testing.T, cluster *kube.Cluster, namespace string) {
	config := rest.CopyConfig(cluster.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(namespace)
	watch := must(pods.Watch(t.Context(), metav1.ListOptions{}))

	go func() {
		for change := range watch.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok {
				a.record(fromBareWatch, pod.Name, pod.ResourceVersion)
			}
		}
	}()
}

func (a *arrivals) listenToStream(t *testing.T, server *natsServer, namespace string) {
	prefix := "taskwire.*." + namespace
	config := jetstream.OrderedConsumerConfig{FilterSubjects: []string{prefix + ".pod.*", prefix + ".alert.opened"}}
	consumer := must(server.js.OrderedConsumer(t.Context(), events.Stream, config))
	subscription := must(consumer.Consume(func(msg jetstream.Msg) {
		event := must(events.Decode(msg.Data()))
		a.record(string(event.Type), event.Data.Task.Name)
	}))
	t.Cleanup(subscription.Stop)
}

// listenAsWebhook starts a webhook for the notifier, and returns its URL.
func (a *arrivals) listenAsWebhook(t *testing.T) string {
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event events.Event
		err := json.NewDecoder(r.Body).Decode(&event)
		if err == nil && event.Data.Task != nil {
			a.record(fromWebhook, event.Data.Task.Name)
		}
	}))
	t.Cleanup(webhook.Close)
	return webhook.URL
}
