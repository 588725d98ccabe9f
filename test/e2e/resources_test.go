package e2e

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	webService = `
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, ports: [{port: 80}]}
`
	webEndpoints = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: web-1
  labels: {kubernetes.io/service-name: web}
addressType: IPv4
endpoints: [{addresses: [10.0.0.1]}]
`
	// `kubectl apply` copies a Secret's data into this annotation.
	databaseSecret = `
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations: {kubectl.kubernetes.io/last-applied-configuration: ` + secret + `}
stringData: {key: ` + secret + `}
`
)

func TestServicesResourcesAndTheNodeSelector(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	cluster.startWatcher(t, natsURL,
		"--services", "--resources", "secrets", "--annotations", "*", "--node-selector", "pool=gpu,zone=a")
	stream := subscribe(t, natsURL)

	// A node is added once its labels match the selector.
	cluster.AddNode(t, "node-1", nil)
	labelNode(t, cluster, "node-1", `{"pool":"gpu","zone":"a"}`)
	stream.await(t, events.NodeAdded, "node-1")

	// A Service is unavailable until it has an endpoint.
	cluster.createObject(t, "", "services", webService)
	stream.await(t, events.ServiceUnavailable, "ml/web")
	cluster.createObject(t, "discovery.k8s.io", "endpointslices", webEndpoints)
	web := stream.await(t, events.ServiceAvailable, "ml/web").Data.Service
	if web.ReadyEndpoints != 1 || !slices.Equal(web.BackendNodes, []string{"node-1"}) {
		t.Errorf("the available Service: %+v", web)
	}

	// A node that stops matching the selector counts as deleted.
	labelNode(t, cluster, "node-1", `{"zone":"b"}`)
	stream.await(t, events.NodeDeleted, "node-1")

	// A Secret is created, changed and deleted. All three are published, but never its data.
	cluster.createObject(t, "", "secrets", databaseSecret)
	secrets := cluster.Client.CoreV1().Secrets("ml")
	newData := []byte(`{"stringData":{"key":"` + secret + `2"}}`)
	must(secrets.Patch(t.Context(), "db", types.MergePatchType, newData, metav1.PatchOptions{}))(t)
	noError(t, secrets.Delete(t.Context(), "db", metav1.DeleteOptions{}))

	deleted := stream.await(t, events.ResourceDeleted, "ml/db").Data
	if deleted.Resource.Kind != "Secret" || deleted.Revision != 3 {
		t.Errorf("the deleted Secret: %+v", deleted)
	}
	published := string(must(json.Marshal(stream.find(anyType, anySubject)))(t))
	encodedSecret := base64.StdEncoding.EncodeToString([]byte(secret))
	if strings.Contains(published, secret) || strings.Contains(published, encodedSecret) {
		t.Error("a Secret's data was published")
	}
}

// labelNode merges labels, given as a JSON object, into those of a node.
func labelNode(t *testing.T, cluster testCluster, name, labelsJSON string) {
	t.Helper()
	patch := []byte(`{"metadata":{"labels":` + labelsJSON + `}}`)
	nodes := cluster.Client.CoreV1().Nodes()
	must(nodes.Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{}))(t)
}
