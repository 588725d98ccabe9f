package kube

import (
	"encoding/json"
	"iter"
	"testing"
)

// Plant writes objects straight into etcd, which is many times faster than the
// API and keeps their status. A key is like pods/NAMESPACE/NAME or minions/NAME,
// and a value is the object in protobuf, with no resourceVersion.
func (c *Cluster) Plant(t testing.TB, objects iter.Seq2[string, []byte]) {
	t.Helper()
	const perTransaction = 100 // etcd takes 128 operations and 1.5 MB.
	var puts []any
	flush := func() {
		body, err := json.Marshal(map[string]any{"success": puts})
		if err == nil {
			_, err = c.callEtcd("txn", string(body))
		}
		must(t, "write to etcd", err)
		puts = nil
	}
	for key, value := range objects {
		if puts = append(puts, map[string]any{"requestPut": map[string][]byte{"key": []byte("/registry/" + key), "value": value}}); len(puts) == perTransaction {
			flush()
		}
	}
	flush()
}
