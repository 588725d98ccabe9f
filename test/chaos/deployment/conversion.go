package deployment

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/test/chaos/workload"
)

// customKindDefinition is the format of the CRD of the workload's custom owners. They are written and stored as v1, but
// discovery prefers v2. So the watcher's reads need the conversion webhook, and the workload's writes do not.
const customKindDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  names: {plural: %[1]s, kind: %[3]s}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {url: %[4]q, caBundle: %[5]s}
`

// Conversion is the conversion webhook of the workload's custom owners.
type Conversion struct {
	// hanging is locked for writing while the webhook hangs.
	hanging sync.RWMutex
	// unanswered counts the calls in progress.
	unanswered atomic.Int64
}

// startConversion starts the webhook, and installs the kind that uses it.
func startConversion(t *testing.T, cluster *kube.Cluster) *Conversion {
	c := new(Conversion)
	server := httptest.NewUnstartedServer(http.HandlerFunc(c.serve))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // A killed API server breaks off its handshakes.
	server.StartTLS()
	t.Cleanup(server.Close)

	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	kind := workload.CustomKind
	definition := fmt.Appendf(nil, customKindDefinition,
		workload.CustomResource, kind.Group, kind.Kind, server.URL, base64.StdEncoding.EncodeToString(certificate))
	request := cluster.Client.Discovery().RESTClient().Post().
		AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
		SetHeader("Content-Type", "application/yaml").
		Body(definition)
	must(t, request.Do(t.Context()).Error())
	return c
}

// Hang leaves every call unanswered, until the returned function is called.
func (c *Conversion) Hang() (release func()) {
	c.hanging.Lock()
	return c.hanging.Unlock
}

// UnansweredCalls returns how many calls are waiting for their answer.
func (c *Conversion) UnansweredCalls() int { return int(c.unanswered.Load()) }

// serve answers a ConversionReview. The two versions differ only in their names.
func (c *Conversion) serve(response http.ResponseWriter, request *http.Request) {
	c.unanswered.Add(1)
	c.hanging.RLock()
	c.unanswered.Add(-1)
	c.hanging.RUnlock()

	var review struct {
		Request struct {
			UID, DesiredAPIVersion string
			Objects                []map[string]any
		}
	}
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	for _, object := range review.Request.Objects {
		object["apiVersion"] = review.Request.DesiredAPIVersion
	}

	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(map[string]any{
		"apiVersion": "apiextensions.k8s.io/v1",
		"kind":       "ConversionReview",
		"response": map[string]any{
			"uid":              review.Request.UID,
			"convertedObjects": review.Request.Objects,
			"result":           metav1.Status{Status: metav1.StatusSuccess},
		},
	})
}
