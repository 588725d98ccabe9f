package replay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/replay/recording"
)

// dumpWithAClaim has a pod before its claim and its node, as `kubectl get pods,resourceclaims,nodes` prints them.
const dumpWithAClaim = `
apiVersion: v1
kind: Pod
metadata: {name: train, namespace: ml, uid: pod-1, creationTimestamp: "2026-03-01T03:00:00Z"}
spec:
  nodeName: gpu-1
  containers: [{name: main, resources: {limits: {nvidia.com/mig-3g.40gb: 1, sgx.intel.com/epc: 1Mi}}}]
status: {phase: Pending}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: train-gpu, namespace: ml, uid: claim-1, creationTimestamp: "2026-03-01T03:00:01Z"}
status:
  allocation: {devices: {results: [{request: gpu, driver: gpu.nvidia.com, pool: gpu-1, device: gpu-0}]}}
  reservedFor: [{resource: pods, name: train, uid: pod-1}]
---
apiVersion: v1
kind: Node
metadata: {name: gpu-1, uid: node-1, labels: {nvidia.com/gpu.product: H100}}
`

func TestADumpGivesAPodItsAcceleratorsFromItsFirstEvent(t *testing.T) {
	var items []recording.Item
	err := recording.Read("dump", strings.NewReader(dumpWithAClaim), func(item recording.Item) {
		items = append(items, item)
	})
	if err != nil {
		t.Fatal(err)
	}

	var got []string
	for _, event := range play(items) {
		if pod := event.Data.Pod; pod != nil {
			got = append(got, fmt.Sprint(event.Type.Verb(), pod.Accelerators))
		}
	}
	const held = "[{gpu.nvidia.com 1 H100} {nvidia.com/mig-3g.40gb 0.428571 H100}]"
	if want := "created" + held + " scheduled" + held; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
