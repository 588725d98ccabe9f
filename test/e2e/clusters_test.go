package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestOneWatcherForTwoClustersOfWhichOneIsDown(t *testing.T) {
	t.Parallel()
	near, natsURL := startAPIServerAndNATS(t)
	far := startCluster(t, kube.APIOnly())
	far.StopPart(kube.APIServer)
	kubeconfig := mergeKubeconfigs(t, map[string]testCluster{"Far_1": far, "near": near})

	// The cluster that is down does not hold up the other.
	watcher := start(t, "watcher", "--kubeconfig", kubeconfig, "--context", "Far_1", "--context", "near",
		"--nats-url", natsURL)
	stream := subscribe(t, natsURL)
	near.runShortLivedPods(t, "near-", 2).checkPublishedOnce(t, stream)

	// It is watched once it is back. Each cluster's name is made from that of its context.
	far.StartPart(kube.APIServer)
	far.createPod(t, "far")
	farName := stream.await(t, events.PodCreated, "ml/far").Data.Cluster
	nearName := stream.await(t, events.PodCreated, "ml/near").Data.Cluster
	if farName != "far-1" || nearName != "near" {
		t.Errorf("the clusters are called %q and %q, want far-1 and near", farName, nearName)
	}
	awaitText(t, watcher.metrics, `taskwire_watcher_leader{cluster="far-1"} 1`)
	awaitText(t, watcher.metrics, `taskwire_watcher_watch_age_seconds{cluster="near",watch="pods"}`)
}

// mergeKubeconfigs writes a kubeconfig with a context for each cluster, and returns its path.
func mergeKubeconfigs(t *testing.T, clusterByContext map[string]testCluster) string {
	t.Helper()
	merged := clientcmdapi.NewConfig()
	for name, cluster := range clusterByContext {
		config := must(clientcmd.LoadFromFile(cluster.Kubeconfig))(t)
		current := config.Contexts[config.CurrentContext]
		merged.Clusters[name] = config.Clusters[current.Cluster]
		merged.AuthInfos[name] = config.AuthInfos[current.AuthInfo]
		merged.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}

	path := filepath.Join(t.TempDir(), "config")
	noError(t, clientcmd.WriteToFile(*merged, path))
	return path
}

func TestAnotherClusterUnderTheSameNameIsRefused(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	cluster.startWatcher(t, natsURL)

	// The same cluster under a second name is allowed, and logged.
	secondName := cluster.startWatcher(t, natsURL, "--cluster", "second")
	awaitText(t, secondName.Stderr, `also on the stream as \"default\"`)

	otherCluster := kube.Start(t, kube.APIOnly())
	refused := launch(t, "watcher", "--kubeconfig", otherCluster.Kubeconfig, "--nats-url", natsURL)
	code := refused.Wait()
	const want = `--cluster: the name "default" belongs to another cluster`
	if code != exitUsage || !strings.Contains(refused.Stderr(), want) {
		t.Errorf("exit %d: %s", code, refused.Stderr())
	}
}
