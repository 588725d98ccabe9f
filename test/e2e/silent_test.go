package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/taskwire/taskwire/pkg/events"
)

// mutable passes an answer on, until it is told to swallow the rest and never end.
type mutable struct {
	http.ResponseWriter
	muted *atomic.Bool
}

func (m mutable) Write(p []byte) (int, error) {
	if m.muted.Load() {
		return len(p), nil
	}
	return m.ResponseWriter.Write(p)
}

func (m mutable) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func TestALeaderWhoseWatchIsSilentIsReplacedThoughItsLeaseWorks(t *testing.T) {
	cluster, natsURL, args := watched(t)
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(cluster.Config.Host))(t))
	forward.Transport, forward.FlushInterval = must(rest.TransportFor(cluster.Config))(t), -1
	var muted atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/pods" || !r.URL.Query().Has("watch") {
			forward.ServeHTTP(w, r)
			return
		}
		if forward.ServeHTTP(mutable{w, &muted}, r); muted.Load() {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(proxy.Close)
	kubeconfig := filepath.Join(t.TempDir(), "config")
	must(0, os.WriteFile(kubeconfig, []byte("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '"+proxy.URL+"'}}]}"), 0o600))(t)

	start(t, "watcher", "--kubeconfig", kubeconfig, "--nats-url", natsURL)
	standby := start(t, args...)
	stream := subscribe(t, natsURL)
	muted.Store(true)
	shortLives(t, cluster, "unheard-", 5)
	awaitText(t, standby.Stderr, "elected leader")
	checkShortLives(t, stream, "unheard-", 5)
	if gaps := stream.of(events.WatcherGap, ""); len(gaps) > 0 {
		t.Errorf("gap: %+v", gaps[0].Data.Watcher.Gap)
	}
}
