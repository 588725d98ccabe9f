//go:build bench

package pipeline

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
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
)

// arrivals holds when each listener first heard of each thing.
type arrivals struct{ sync.Map }

func (a *arrivals) note(words ...string) { a.LoadOrStore(strings.Join(words, " "), time.Now()) }

func (a *arrivals) await(t *testing.T, words ...string) time.Time {
	var at any
	waitFor(t, strings.Join(words, " "), func() (ok bool) { at, ok = a.Load(strings.Join(words, " ")); return ok })
	return at.(time.Time)
}

// listen starts a bare watch, a subscriber and a webhook, which share one clock.
func listen(t *testing.T, c *kube.Cluster, b *bus, namespace string) (heard *arrivals, webhook string) {
	heard = &arrivals{}
	config := rest.CopyConfig(c.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	bare := must(kubernetes.NewForConfigOrDie(config).CoreV1().Pods(namespace).Watch(t.Context(), metav1.ListOptions{}))
	go func() {
		for change := range bare.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok {
				heard.note("watch", pod.Name, pod.ResourceVersion)
			}
		}
	}()
	consumer := must(b.OrderedConsumer(t.Context(), events.Stream, jetstream.OrderedConsumerConfig{FilterSubjects: []string{"taskwire.*." + namespace + ".pod.*"}}))
	t.Cleanup(must(consumer.Consume(func(msg jetstream.Msg) {
		e := must(events.Decode(msg.Data()))
		heard.note(string(e.Type), e.Name())
	})).Stop)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var e events.Event
		if json.NewDecoder(r.Body).Decode(&e) == nil && e.Data.Task != nil {
			heard.note("webhook", e.Data.Task.Name)
		}
	}))
	t.Cleanup(hook.Close)
	return heard, hook.URL
}

// TestLatency changes bare pods, each of which is its own task, 50 times a second.
func TestLatency(t *testing.T) {
	const n = 500
	c := kube.Start(t, kube.APIOnly())
	round := 0
	inRounds(t, min(*rounds, 3), func(t *testing.T, f *figures) {
		round++
		namespace := fmt.Sprint("round-", round)
		c.Namespace(t, namespace)
		client, pods := c.Client.CoreV1().Pods(namespace), make([]*corev1.Pod, n)
		for i := range pods {
			pod := trainingPod(fmt.Sprint("pod-", i))
			pod.Namespace, pod.Spec.NodeName = namespace, "gpu-1"
			pods[i] = must(client.Create(t.Context(), pod, metav1.CreateOptions{}))
		}
		b := startNATS(t)
		b.watcher(t, c.Kubeconfig).waitUntilReady(t)
		heard, webhook := listen(t, c, b, namespace)
		b.service(t, "notifier", "--webhook-url", webhook).waitUntilReady(t)

		pass := func(change func(i int) *corev1.Pod) {
			time.Sleep(3 * time.Second) // For the last pass's timers.
			tick := time.NewTicker(20 * time.Millisecond)
			defer tick.Stop()
			for i := range pods {
				<-tick.C
				pods[i] = must(client.UpdateStatus(t.Context(), change(i), metav1.UpdateOptions{}))
			}
		}
		report := func(name, event string) {
			var above []float64
			for _, pod := range pods {
				above = append(above, heard.await(t, event, pod.Name).Sub(heard.await(t, "watch", pod.Name, pod.ResourceVersion)).Seconds()*1000)
			}
			f.add(name+", ms above the bare watch, p50", quantile(above, 0.5))
			f.add(name+", ms above the bare watch, p99", quantile(above, 0.99))
		}
		pass(func(i int) *corev1.Pod { return withStatus(pods[i], corev1.PodRunning) })
		report("several events", string(events.PodRunning)) // And task.running.
		pass(func(i int) *corev1.Pod { pods[i].Status.Message = "changed"; return pods[i] })
		report("a lone event", string(events.PodUpdated))
		pass(func(i int) *corev1.Pod { return withStatus(pods[i], corev1.PodFailed) })
		report("failure to webhook", "webhook")
	})
}
