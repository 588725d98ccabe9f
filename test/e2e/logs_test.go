package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestLastLogLinesComeFromTheFailedContainerBoundedAndMasked(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	cluster.startWatcher(t, natsURL, "--log-lines", "3")
	stream := subscribe(t, natsURL)

	// The pod whose log never comes fails first, and must not hold up the others.
	names := []string{"hangs", "full", "restarts"}
	for _, name := range names {
		cluster.startPod(t, podOptions{name: name})
	}
	failedAt := time.Now()
	addNodeWithKubelet(t, cluster, serveLogs(failedAt))
	for _, name := range names {
		cluster.failPodAt(t, name, "Error", 1, failedAt)
	}

	log := stream.await(t, events.LogCaptured, "ml/full").Data.Log
	wantLines := []string{"99%", "API_KEY=[masked]", "OSError: No space left on device"}
	if !slices.Equal(log.Lines, wantLines) || !log.Truncated || log.Signature.Name != "no_space" {
		t.Errorf("the full disk's log: %.200q, truncated %t, signature %+v", log.Lines, log.Truncated, log.Signature)
	}
	cause := stream.await(t, events.PodUpdated, "ml/full").Data.Cause
	if cause.Signature != "no_space" {
		t.Errorf("the signature did not reach the pod's cause: %+v", cause)
	}

	lines := stream.await(t, events.LogCaptured, "ml/restarts").Data.Log.Lines
	if !slices.Equal(lines, []string{"the crash"}) {
		t.Errorf("the restarted container's log: %q", lines)
	}

	stream.await(t, events.TaskFailed, "ml/hangs")
}

// serveLogs answers requests for logs as a kubelet does, according to the pod's name:
//   - "hangs" never answers.
//   - "restarts" has a new container already, so the crash is in the previous one's log.
//   - Any other printed a huge progress bar and a secret, and then found its disk full.
func serveLogs(failedAt time.Time) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		writeLine := func(at time.Time, line string) {
			fmt.Fprintln(w, at.UTC().Format(time.RFC3339Nano), line)
		}
		restarted := strings.Contains(r.URL.Path, "/restarts/")
		wantsPrevious := r.URL.Query().Get("previous") == "true"

		switch {
		case strings.Contains(r.URL.Path, "/hangs/"):
			<-r.Context().Done()
		case restarted && wantsPrevious:
			writeLine(failedAt, "the crash")
		case restarted:
			writeLine(failedAt.Add(time.Minute), "the next instance has started")
		default:
			writeLine(failedAt, "too early to be kept")
			writeLine(failedAt, strings.Repeat("10%\r", 200_000)+"99%")
			writeLine(failedAt, "API_KEY="+secret)
			writeLine(failedAt, "OSError: No space left on device")
		}
	}
}

// addNodeWithKubelet adds node-1, with the address of a fake kubelet. The API server passes requests for the logs of
// that node's pods on to the handler.
func addNodeWithKubelet(t *testing.T, cluster testCluster, handler http.Handler) {
	t.Helper()
	kubelet := httptest.NewTLSServer(handler)
	t.Cleanup(func() {
		kubelet.CloseClientConnections() // Close would wait for a request that hangs.
		kubelet.Close()
	})

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	must(cluster.Client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{}))(t)
}
