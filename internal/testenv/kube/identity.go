package kube

import (
	"encoding/json"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
)

// SetIdentity gives kube-system a UID, by which a watcher knows the cluster. The
// API does not let a UID be chosen, so it is written to the test's etcd.
func (c *Cluster) SetIdentity(t testing.TB, uid string) {
	t.Helper()
	put, err := json.Marshal(map[string][]byte{
		"key":   []byte("/registry/namespaces/kube-system"),
		"value": fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system", "uid": %q}}`, uid),
	})
	must(t, "encode kube-system", err)
	_, err = c.callEtcd("put", string(put))
	must(t, "write kube-system", err)
	testenv.Eventually(t, "the cluster's new identity", func() error {
		system, err := c.Client.CoreV1().Namespaces().Get(t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
		if err == nil && string(system.UID) != uid {
			return fmt.Errorf("it is %s", system.UID)
		}
		return err
	})
}
