package workloads

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
)

func FuzzRead(f *testing.F) {
	f.Add(`{"spec":{"pytorchReplicaSpecs":{"Worker":{"replicas":3}},"replicatedJobs":[{"replicas":1e300}]},"status":{"conditions":[{"type":"Failed","status":true}]}}`)
	f.Add(`{"spec":[1],"status":{"state":"Failed","phase":7,"conditions":"none","desired":-1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var object map[string]any
		if json.Unmarshal([]byte(text), &object) != nil {
			return
		}
		for _, kind := range (Table{}).Kinds() {
			if s := (Table{}).Read(kind, object); s.Wanted != nil && *s.Wanted < 0 || s.Unreadable && s.Phase != "" || !s.KindListed {
				t.Errorf("%s: %+v", kind, s)
			}
		}
	})
}
