package workloads

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
)

// FuzzRead reads arbitrary objects as every built-in kind.
func FuzzRead(f *testing.F) {
	// Odd values: a huge number of replicas, and a condition whose status is no string.
	f.Add(`{
		"spec": {"pytorchReplicaSpecs": {"Worker": {"replicas": 3}}, "replicatedJobs": [{"replicas": 1e300}]},
		"status": {"conditions": [{"type": "Failed", "status": true}]}
	}`)
	// Fields of the wrong type, and a negative count.
	f.Add(`{"spec": [1], "status": {"state": "Failed", "phase": 7, "conditions": "none", "desired": -1}}`)

	f.Fuzz(func(t *testing.T, text string) {
		var object map[string]any
		if err := json.Unmarshal([]byte(text), &object); err != nil {
			return
		}

		var table Table
		for _, kind := range table.Kinds() {
			status := table.Read(kind, object)
			if !status.KindListed {
				t.Errorf("%s is not listed: %+v", kind, status)
			}
			if status.Wanted != nil && *status.Wanted < 0 {
				t.Errorf("%s wants %d pods", kind, *status.Wanted)
			}
			if status.Unreadable && status.Phase != "" {
				t.Errorf("%s is unreadable, but has a phase: %+v", kind, status)
			}
		}
	})
}
