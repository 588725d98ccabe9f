// Package e2e runs the taskwire binary against a real control plane, a real
// NATS server and a real Postgres.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

// service is a running taskwire process.
type service struct {
	*testenv.Process
	address string
}

func launch(t *testing.T, args ...string) service {
	address := testenv.FreeAddr(t)
	return service{testenv.Start(t, append(args, "--listen", address)...), address}
}

func start(t *testing.T, args ...string) service {
	t.Helper()
	s := launch(t, args...)
	s.awaitReady(t)
	return s
}

func (s service) awaitReady(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, "readiness", func() error {
		_, err := s.get("/readyz")
		return err
	})
}

func (s service) get(path string) (string, error) {
	resp, err := http.Get("http://" + s.address + path)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, body)
	}
	return string(body), err
}

func awaitText(t *testing.T, text func() string, want string) {
	t.Helper()
	testenv.Eventually(t, want, func() error {
		if got := text(); !strings.Contains(got, want) {
			return fmt.Errorf("only: %.2000s", got)
		}
		return nil
	})
}

// inbox collects events, from the stream or a webhook.
type inbox struct {
	mu  sync.Mutex
	all []events.Event
}

func (in *inbox) add(_ context.Context, e events.Event) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.all = append(in.all, e)
	return nil
}

// of returns the events of a type whose subject starts with a prefix.
func (in *inbox) of(t events.Type, prefix string) []events.Event {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.all), func(e events.Event) bool {
		return t != "" && e.Type != t || !strings.HasPrefix(e.Subject, prefix)
	})
}

func (in *inbox) await(t *testing.T, typ events.Type, prefix string) events.Event {
	t.Helper()
	return in.awaitN(t, typ, prefix, 1)[0]
}

func (in *inbox) awaitN(t *testing.T, typ events.Type, prefix string, n int) []events.Event {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(n, " of ", typ, " for ", prefix), func() error {
		if got := len(in.of(typ, prefix)); got < n {
			return fmt.Errorf("%d so far", got)
		}
		return nil
	})
	return in.of(typ, prefix)
}

func connect(t *testing.T, url string) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	return nc
}

// subscribe reads the whole stream as another team would.
func subscribe(t *testing.T, url string) *inbox {
	in, nc := &inbox{}, connect(t, url)
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		if err := events.Subscribe(t.Context(), nc, events.Subscription{FromStart: true}, in.add); err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
	}()
	return in
}

// webhook answers its first calls with the given statuses, and keeps the rest.
func webhook(t *testing.T, statuses ...int) (*inbox, string) {
	in, scripted := &inbox{}, make(chan int, len(statuses))
	for _, status := range statuses {
		scripted <- status
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case status := <-scripted:
			w.WriteHeader(status)
			return
		default:
		}
		body, _ := io.ReadAll(r.Body)
		e, err := events.Decode(body)
		if err != nil || r.Header.Get("Webhook-Id") != e.ID {
			t.Errorf("the webhook got %s: %v", body, err)
		}
		_ = in.add(r.Context(), e)
	}))
	t.Cleanup(server.Close)
	return in, server.URL + "/hook/s3cret"
}

// awaitRow waits for a query to give one text value.
func awaitRow(t *testing.T, databaseURL, query, want string) {
	t.Helper()
	testenv.Eventually(t, query, func() error {
		conn, err := pgx.Connect(t.Context(), databaseURL)
		if err != nil {
			return err
		}
		defer conn.Close(t.Context())
		var got string
		if err = conn.QueryRow(t.Context(), query).Scan(&got); err == nil && got != want {
			err = errors.New("got " + got + ", want " + want)
		}
		return err
	})
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func podSpec(limits corev1.ResourceList) corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{
			Name: "trainer", Image: "trainer:1", Resources: corev1.ResourceRequirements{Limits: limits},
			Env: []corev1.EnvVar{{Name: "TOKEN", Value: "s3cret"}},
		}},
	}
}

func amount(name corev1.ResourceName, quantity string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(quantity)}
}

func createJob(t *testing.T, c *kube.Cluster, name string, limits corev1.ResourceList) {
	t.Helper()
	must(c.Client.BatchV1().Jobs("ml").Create(t.Context(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: podSpec(limits)}},
	}, metav1.CreateOptions{}))(t)
}

// createPod makes a pod that has no owner and is already on a node.
func createPod(t *testing.T, c *kube.Cluster, namespace, name string, labels map[string]string) {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: podSpec(nil)}
	pod.Spec.NodeName = "node-1"
	must(c.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{}))(t)
}

func deletePod(t *testing.T, c *kube.Cluster, name string) {
	t.Helper()
	must(0, c.Client.CoreV1().Pods("ml").Delete(t.Context(), name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))(t)
}

// shortLives creates, fails and deletes pods.
func shortLives(t *testing.T, c *kube.Cluster, prefix string, n int) {
	t.Helper()
	for i := range n {
		name := fmt.Sprintf("%s%02d", prefix, i)
		createPod(t, c, "ml", name, nil)
		c.EndPod(t, "ml", name, "Error", 3)
		deletePod(t, c, name)
	}
}

// checkShortLives holds that each of those pods was published exactly once.
func checkShortLives(t *testing.T, stream *inbox, prefix string, n int) {
	t.Helper()
	stream.awaitN(t, events.TaskDeleted, "ml/"+prefix, n)
	for i := range n {
		var verbs []string
		for _, e := range stream.of("", fmt.Sprintf("ml/%s%02d", prefix, i)) {
			if e.Type.Kind() == events.KindPod && !e.Data.Initial && !e.Data.Reconstructed {
				verbs = append(verbs, e.Type.Verb())
			}
		}
		if got := strings.Join(verbs, " "); got != "created scheduled failed deleted" {
			t.Errorf("pod %s%02d: %s", prefix, i, got)
		}
	}
}
