package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

// The API server is real, and passes log requests on to this stand-in for a kubelet.
func TestLastLinesAreTheRightInstancesBoundedAndMasked(t *testing.T) {
	cluster, natsURL, args := watched(t)
	ended := time.Now()
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		say := func(at time.Time, line string) { fmt.Fprintln(w, at.UTC().Format(time.RFC3339Nano), line) }
		switch previous := r.URL.Query().Get("previous") == "true"; {
		case strings.Contains(r.URL.Path, "/hangs/"):
			<-r.Context().Done()
		case strings.Contains(r.URL.Path, "/restarts/") && !previous:
			say(ended.Add(time.Minute), "the next instance has started")
		case strings.Contains(r.URL.Path, "/restarts/"):
			say(ended, "the crash")
		default:
			say(ended, "too early to be kept")
			say(ended, strings.Repeat("10%\r", 200_000)+"99%")
			say(ended, "API_KEY=s3cret")
			say(ended, "OSError: No space left on device")
		}
	}))
	t.Cleanup(func() { kubelet.CloseClientConnections(); kubelet.Close() })
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	must(cluster.Client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{}))(t)
	start(t, append(args, "--log-lines", "3")...)
	stream := subscribe(t, natsURL)

	for _, name := range []string{"hangs", "full", "restarts"} {
		runOwned(t, cluster, name, "node-1", nil)
		endAt(t, cluster, name, "Error", 1, ended)
	}
	log := stream.await(t, events.LogCaptured, "ml/full").Data.Log
	if got := strings.Join(log.Lines, "|"); got != "99%|API_KEY=[masked]|OSError: No space left on device" || !log.Truncated || log.Signature.Name != "no_space" {
		t.Errorf("%.200q %+v", got, log.Signature)
	}
	if cause := stream.await(t, events.PodUpdated, "ml/full").Data.Cause; cause.Signature != "no_space" {
		t.Errorf("%+v", cause)
	}
	if lines := stream.await(t, events.LogCaptured, "ml/restarts").Data.Log.Lines; fmt.Sprint(lines) != "[the crash]" {
		t.Errorf("%q", lines)
	}
	stream.await(t, events.TaskFailed, "ml/hangs")
}
