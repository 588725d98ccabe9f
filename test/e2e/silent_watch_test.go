package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

func TestALeaderWhoseWatchIsSilentIsReplacedThoughItsLeaseWorks(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	var silent atomic.Bool
	proxyKubeconfig := startSilencingProxy(t, cluster, &silent)

	// The leader goes through the proxy, and the standby goes straight to the API server.
	start(t, "watcher", "--kubeconfig", proxyKubeconfig, "--nats-url", natsURL)
	standby := cluster.startWatcher(t, natsURL)
	stream := subscribe(t, natsURL)

	silent.Store(true)
	pods := cluster.runShortLivedPods(t, "unheard-", 5)

	awaitText(t, standby.Stderr, "elected leader")
	pods.checkPublishedOnce(t, stream)
	stream.checkNoGap(t)
}

// startSilencingProxy starts a proxy to the cluster's API server, and returns the path of a kubeconfig for it. Once
// silent is set, a watch of pods delivers nothing and never ends. Other requests, such as for the Lease, still work.
func startSilencingProxy(t *testing.T, cluster testCluster, silent *atomic.Bool) string {
	t.Helper()
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(cluster.Config.Host))(t))
	forward.Transport = must(rest.TransportFor(cluster.Config))(t)
	forward.FlushInterval = -1 // Pass each watch event on at once.

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isPodWatch := r.URL.Path == "/api/v1/pods" && r.URL.Query().Has("watch")
		if !isPodWatch {
			forward.ServeHTTP(w, r)
			return
		}
		forward.ServeHTTP(silenceableWriter{ResponseWriter: w, silent: silent}, r)
		if silent.Load() {
			// The API server has ended the watch, but the client must not hear of that either.
			<-r.Context().Done()
		}
	}))
	t.Cleanup(proxy.Close)

	const kubeconfig = `
current-context: proxy
contexts: [{name: proxy, context: {cluster: proxy}}]
clusters: [{name: proxy, cluster: {server: %q}}]
`
	return tempFile(t, "config", fmt.Sprintf(kubeconfig, proxy.URL))
}

// silenceableWriter passes a response on until silent is set, and discards the rest.
type silenceableWriter struct {
	http.ResponseWriter
	silent *atomic.Bool
}

func (w silenceableWriter) Write(data []byte) (int, error) {
	if w.silent.Load() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the reverse proxy flush the real writer.
func (w silenceableWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
