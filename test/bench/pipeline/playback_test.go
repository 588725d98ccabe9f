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

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// stepsInLife are created, scheduled, running, ended and deleted. Each is one event.
const stepsInLife = 5

// script is pods that go through their lives a wave at a time.
type script struct {
	*recording
	pods, perWave, perJob int
	// failEvery makes every such Job's pods fail.
	failEvery int
	// perSecond paces the changes, and then Jobs come and go too. Zero is as fast as they are read.
	perSecond float64
}

func (s script) changes() int { return s.pods * stepsInLife }

// podChange is change i. The one after the last is a pod in the namespace "end".
func (s script) podChange(i int, version string) (watch.EventType, []byte) {
	wave, within := i/(s.perWave*stepsInLife), i%(s.perWave*stepsInLife)
	number, step := wave*s.perWave+within%s.perWave, within/s.perWave
	ended := s.succeeded
	if s.failEvery > 0 && number/s.perJob%s.failEvery == 0 {
		ended = s.failed
	}
	pod := s.pod([]*corev1.Pod{s.created, s.scheduled, s.running, ended, ended}[step], number, s.perJob)
	if pod.ResourceVersion = version; i == s.changes() {
		pod.Namespace, pod.OwnerReferences = "end", nil
	}
	return []watch.EventType{watch.Added, watch.Modified, watch.Modified, watch.Modified, watch.Deleted}[step], encode("v1", "Pod", pod)
}

// jobChange creates the next wave's Jobs, and deletes the last wave's.
func (s script) jobChange(i int, version string) (watch.EventType, []byte) {
	perWave := s.perWave / s.perJob
	verb, number := watch.Added, i/2+2*perWave
	if i%2 == 1 {
		verb, number = watch.Deleted, i/2-perWave
	}
	job := s.jobNumber(number, s.perJob)
	if job.ResourceVersion = version; number < 0 {
		verb = watch.Bookmark
	}
	return verb, encode("batch/v1", "Job", job)
}

// playback stands before a real API server, which cannot write fast enough to
// find a reader's ceiling. It answers for pods and Jobs, and passes on the rest.
type playback struct {
	kubeconfig string
	begun      chan struct{}
	began      time.Time
}

func (p *playback) begin() {
	p.began = time.Now()
	close(p.begun)
}

func play(t *testing.T, c *kube.Cluster, s script) *playback {
	p := &playback{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), begun: make(chan struct{})}
	first := metav1.ListMeta{ResourceVersion: "1"}
	known, jobChanges := s.pods/s.perJob, 0
	if s.perSecond > 0 {
		known, jobChanges = 2*s.perWave/s.perJob, 2*known
	}
	jobList := &batchv1.JobList{ListMeta: first}
	for i := range known {
		jobList.Items = append(jobList.Items, *s.jobNumber(i, s.perJob))
		jobList.Items[i].ResourceVersion = "1"
	}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(c.Config.Host)))
	proxy.Transport, proxy.FlushInterval, proxy.ErrorLog = must(rest.TransportFor(c.Config)), -1, log.New(io.Discard, "", 0)
	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.Handle("/api/v1/pods", p.serve(encode("v1", "PodList", &corev1.PodList{ListMeta: first}), s.changes()+1, s.perSecond, s.podChange))
	mux.Handle("/apis/batch/v1/jobs", p.serve(encode("batch/v1", "JobList", jobList), jobChanges, s.perSecond*2/stepsInLife/float64(s.perJob), s.jobChange))

	server := httptest.NewUnstartedServer(mux)
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	check(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"bench": {Server: server.URL, InsecureSkipTLSVerify: true}},
		Contexts:       map[string]*clientcmdapi.Context{"bench": {Cluster: "bench"}},
		CurrentContext: "bench",
	}, p.kubeconfig))
	return p
}

// serve answers a list, or a watch from any version: change i has version i+2.
func (p *playback) serve(list []byte, changes int, perSecond float64, change func(int, string) (watch.EventType, []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if query.Get("watch") == "" {
			w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
			if query.Get("limit") == "1" { // The watcher asks how far the server has come.
				_, _ = w.Write(encode("v1", "PodList", &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(changes + 1)}}))
			} else {
				_, _ = w.Write(list)
			}
			return
		}
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
		out := bufio.NewWriterSize(w, 64<<10)
		flush := func() { _ = out.Flush(); w.(http.Flusher).Flush() }
		defer flush()
		var over <-chan time.Time
		if seconds, err := strconv.Atoi(query.Get("timeoutSeconds")); err == nil {
			over = time.After(time.Duration(seconds) * time.Second)
		}
		flush()
		for i := must(strconv.Atoi(query.Get("resourceVersion"))) - 1; ; i++ {
			next := p.begun
			if i >= changes {
				flush()
				next = nil
			}
			select {
			case <-next:
			case <-over:
				return
			case <-r.Context().Done():
				return
			}
			if perSecond > 0 {
				flush()
				time.Sleep(time.Until(p.began.Add(time.Duration(float64(i) / perSecond * float64(time.Second)))))
			}
			verb, object := change(i, strconv.Itoa(i+2))
			frame := must((&metav1.WatchEvent{Type: string(verb), Object: runtime.RawExtension{Raw: object}}).Marshal())
			_, _ = out.Write(binary.BigEndian.AppendUint32(nil, uint32(len(frame))))
			_, _ = out.Write(frame)
		}
	}
}
