//go:build bench

package pipeline

import (
	"bufio"
	"encoding/binary"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// A resource's list has version 1, and its change number i has version firstChangeVersion + i.
const (
	listVersion        = "1"
	firstChangeVersion = 2
)

// scriptedResource is what a playback serves for one resource, such as pods.
type scriptedResource struct {
	// list is the encoded answer to a list request.
	list    []byte
	changes int
	// changesPerSecond is zero to send the changes as fast as they are read.
	changesPerSecond float64
	// change returns the type and the encoded object of change number i.
	change func(i int, version string) (watch.EventType, []byte)
}

// playback is a proxy in front of a real API server. It answers requests for pods and Jobs from a script, and passes
// on the rest. The real server cannot store changes fast enough to find out how fast a client can read them.
type playback struct {
	// kubeconfig is the path of a file that points a client at the playback.
	kubeconfig string
	// begun is closed by begin. Until then, watches stay silent.
	begun   chan struct{}
	beganAt time.Time
}

func startPlayback(t *testing.T, cluster *kube.Cluster, s script) *playback {
	p := &playback{
		kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"),
		begun:      make(chan struct{}),
	}

	mux := http.NewServeMux()
	mux.Handle("/", proxyTo(cluster))
	mux.Handle("/api/v1/pods", p.handler(s.podResource()))
	mux.Handle("/apis/batch/v1/jobs", p.handler(s.jobResource()))

	server := httptest.NewUnstartedServer(mux)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"bench": {Server: server.URL, InsecureSkipTLSVerify: true}},
		Contexts:       map[string]*clientcmdapi.Context{"bench": {Cluster: "bench"}},
		CurrentContext: "bench",
	}
	panicOn(clientcmd.WriteToFile(config, p.kubeconfig))
	return p
}

func proxyTo(cluster *kube.Cluster) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(cluster.Config.Host)))
	proxy.Transport = must(rest.TransportFor(cluster.Config))
	proxy.FlushInterval = -1 // Flush after each write, which watches need.
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}

// begin lets the watches send their changes.
func (p *playback) begin() {
	p.beganAt = time.Now()
	close(p.begun)
}

func (p *playback) handler(resource scriptedResource) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("watch") == "" {
			serveList(w, r, resource)
		} else {
			p.serveWatch(w, r, resource)
		}
	}
}

func serveList(w http.ResponseWriter, r *http.Request, resource scriptedResource) {
	body := resource.list
	// The watcher lists with a limit of one to learn the server's newest version, and reads nothing else of the answer.
	if r.URL.Query().Get("limit") == "1" {
		newestVersion := firstChangeVersion + resource.changes - 1
		body = encodePodList(strconv.Itoa(newestVersion))
	}

	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_, _ = w.Write(body)
}

// serveWatch sends the changes that follow the requested version. After the last it stays silent, until the client
// leaves or the time-out that the client asked for has passed.
func (p *playback) serveWatch(w http.ResponseWriter, r *http.Request, resource scriptedResource) {
	query := r.URL.Query()
	var timeout <-chan time.Time
	if seconds, err := strconv.Atoi(query.Get("timeoutSeconds")); err == nil {
		timeout = time.After(time.Duration(seconds) * time.Second)
	}

	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	out := bufio.NewWriterSize(w, 64<<10)
	flush := func() {
		_ = out.Flush()
		w.(http.Flusher).Flush()
	}
	defer flush()
	flush() // The client waits for the headers.

	nextVersion := must(strconv.Atoi(query.Get("resourceVersion"))) + 1
	for i := nextVersion - firstChangeVersion; ; i++ {
		maySend := p.begun
		if i >= resource.changes {
			flush()
			maySend = nil // A nil channel is never ready.
		}
		select {
		case <-maySend:
		case <-timeout:
			return
		case <-r.Context().Done():
			return
		}

		if resource.changesPerSecond > 0 {
			flush()
			dueAfter := time.Duration(float64(i) / resource.changesPerSecond * float64(time.Second))
			time.Sleep(time.Until(p.beganAt.Add(dueAfter)))
		}
		eventType, object := resource.change(i, strconv.Itoa(firstChangeVersion+i))
		writeWatchEvent(out, eventType, object)
	}
}

// writeWatchEvent writes one frame of a protobuf watch: its length in four bytes, and then the event.
func writeWatchEvent(out *bufio.Writer, eventType watch.EventType, object []byte) {
	event := metav1.WatchEvent{Type: string(eventType), Object: runtime.RawExtension{Raw: object}}
	frame := must(event.Marshal())
	_, _ = out.Write(binary.BigEndian.AppendUint32(nil, uint32(len(frame))))
	_, _ = out.Write(frame)
}
