package kube

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// LogLine is a line of a container's log, and when it is printed.
type LogLine struct {
	At   time.Time
	Text string
}

// Kubelet is the log endpoint of a kubelet, to which the API server passes on requests for logs.
// All the containers of a pod share one log, and none has a previous instance.
type Kubelet struct {
	cluster *Cluster
	port    int32

	mu sync.Mutex
	// logs and unanswered are by namespace/name. reads is by namespace.
	logs       map[string][]LogLine
	unanswered map[string]bool
	reads      map[string]int
}

// StartKubelet starts a Kubelet on loopback, which lasts as long as the test. It has no nodes yet.
func (c *Cluster) StartKubelet(t testing.TB) *Kubelet {
	k := &Kubelet{cluster: c, logs: map[string][]LogLine{}, unanswered: map[string]bool{}, reads: map[string]int{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.serveLog)

	server := httptest.NewTLSServer(routes)
	t.Cleanup(func() {
		server.CloseClientConnections() // Close would wait for a request that is never answered.
		server.Close()
	})
	k.port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
	return k
}

// AddNode adds a Ready node whose pods' logs come from this kubelet. It has no Lease, so it is for [APIOnly].
func (k *Kubelet) AddNode(t testing.TB, name string) {
	t.Helper()
	node := healthyNode(name, nil)
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = k.port
	k.cluster.createNode(t, node)
}

// SetLog gives a pod its log, oldest line first. A line is served only once its time has come.
func (k *Kubelet) SetLog(ns, pod string, lines []LogLine) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.logs[ns+"/"+pod] = lines
}

// NeverAnswer leaves every request for a pod's log open until its client gives up.
func (k *Kubelet) NeverAnswer(ns, pod string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unanswered[ns+"/"+pod] = true
}

// Reads returns how many requests there have been for the logs of a namespace's pods.
func (k *Kubelet) Reads(ns string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.reads[ns]
}

func (k *Kubelet) serveLog(w http.ResponseWriter, r *http.Request) {
	lines, unanswered := k.read(r.PathValue("namespace"), r.PathValue("pod"))
	if unanswered {
		<-r.Context().Done()
		return
	}
	query := r.URL.Query()
	if query.Get("previous") == "true" {
		http.Error(w, "previous terminated container not found", http.StatusBadRequest)
		return
	}

	now := time.Now()
	if future := slices.IndexFunc(lines, func(line LogLine) bool { return line.At.After(now) }); future >= 0 {
		lines = lines[:future]
	}
	if tailLines, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		lines = lines[max(len(lines)-tailLines, 0):]
	}

	withTimestamps := query.Get("timestamps") == "true"
	for _, line := range lines {
		prefix := ""
		if withTimestamps {
			prefix = line.At.UTC().Format(time.RFC3339Nano) + " "
		}
		if _, err := fmt.Fprintln(w, prefix+line.Text); err != nil {
			return // The client has read enough.
		}
	}
}

// read counts a request for a pod's log, and looks the pod up.
func (k *Kubelet) read(ns, pod string) (lines []LogLine, unanswered bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.reads[ns]++
	return k.logs[ns+"/"+pod], k.unanswered[ns+"/"+pod]
}
