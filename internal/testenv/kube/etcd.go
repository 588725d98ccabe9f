package kube

// This file holds what a test cannot do through the API server, and so does to the cluster's etcd.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"path"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/taskwire/taskwire/internal/testenv"
)

// registryPrefix starts the key of every object that the API server stores.
const registryPrefix = "/registry/"

// BackUp copies etcd's data. The function that it returns puts the copy back, which sends every resourceVersion
// backwards. Both restart etcd and the API server.
func (c *Cluster) BackUp(t testing.TB) (restore func()) {
	t.Helper()
	data := c.path("etcd")
	backup := c.path("etcd-backup")
	copyWhileStopped := func(from, to string) {
		c.StopPart(APIServer)
		c.StopPart(Etcd)
		must(t, "clear "+to, os.RemoveAll(to))
		must(t, "copy etcd's data", os.CopyFS(to, os.DirFS(from)))
		c.StartPart(Etcd)
		c.StartPart(APIServer)
	}

	copyWhileStopped(data, backup)
	return func() { copyWhileStopped(backup, data) }
}

// Compact makes etcd forget every revision but the present one.
func (c *Cluster) Compact() error {
	// Compacting twice at one revision is an error, so first write a key to get a new revision.
	revision, err := c.callEtcd("put", etcdPut{Key: []byte("compact")})
	if err != nil {
		return err
	}
	_, err = c.callEtcd("compaction", map[string]json.Number{"revision": revision})
	return err
}

// Plant writes objects straight into etcd, which is many times faster than the API and keeps their status. A key is
// like pods/NAMESPACE/NAME, or minions/NAME for a node. A value is the object in protobuf or JSON.
func (c *Cluster) Plant(t testing.TB, objects iter.Seq2[string, []byte]) {
	t.Helper()
	const putsPerTransaction = 100 // The limits of etcd are 128 operations and 1.5 MB.

	var transaction etcdTransaction
	commit := func() {
		_, err := c.callEtcd("txn", transaction)
		must(t, "write to etcd", err)
		transaction = etcdTransaction{}
	}
	for key, value := range objects {
		put := etcdPut{Key: []byte(registryPrefix + key), Value: value}
		transaction.Operations = append(transaction.Operations, etcdOperation{Put: put})
		if len(transaction.Operations) == putsPerTransaction {
			commit()
		}
	}
	commit()
}

// PutObject writes an object, given in JSON, straight into etcd. Unlike the API, that keeps its UID, its times and its
// status. The API server sends it to watches as it does any other change.
func (c *Cluster) PutObject(t testing.TB, object []byte) {
	t.Helper()
	_, err := c.callEtcd("put", etcdPut{Key: etcdKeyOf(t, object), Value: object})
	must(t, "write to etcd", err)
}

// RemoveObject deletes an object, given in JSON, straight from etcd. No finalizer or grace period holds it up.
func (c *Cluster) RemoveObject(t testing.TB, object []byte) {
	t.Helper()
	_, err := c.callEtcd("deleterange", map[string][]byte{"key": etcdKeyOf(t, object)})
	must(t, "delete from etcd", err)
}

// etcdKeyOf returns the key under which the API server stores an object. It guesses the plural from the kind.
func etcdKeyOf(t testing.TB, object []byte) []byte {
	t.Helper()
	var header metav1.PartialObjectMetadata
	must(t, "read an object", json.Unmarshal(object, &header))

	resource, _ := meta.UnsafeGuessKindToResource(header.GroupVersionKind())
	directory := resource.Resource
	switch {
	case header.Kind == "Node":
		directory = "minions"
	case !scheme.Scheme.IsGroupRegistered(resource.Group):
		directory = path.Join(resource.Group, resource.Resource) // It is a custom resource.
	}
	return []byte(path.Join(registryPrefix, directory, header.Namespace, header.Name))
}

// SetIdentity sets the UID of the namespace kube-system, by which a watcher recognizes the cluster. The API does not
// let a client choose a UID.
func (c *Cluster) SetIdentity(t testing.TB, uid string) {
	t.Helper()
	const namespaceJSON = `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system", "uid": %q}}`
	_, err := c.callEtcd("put", etcdPut{
		Key:   []byte(registryPrefix + "namespaces/kube-system"),
		Value: fmt.Appendf(nil, namespaceJSON, uid),
	})
	must(t, "write kube-system", err)

	testenv.Eventually(t, "the cluster's new identity", func() error {
		namespace, err := c.Client.CoreV1().Namespaces().Get(t.Context(), metav1.NamespaceSystem, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if string(namespace.UID) != uid {
			return fmt.Errorf("it is %s", namespace.UID)
		}
		return nil
	})
}

// These are requests to etcd's JSON API. It wants keys and values in base64, which is how Go encodes a []byte.
type (
	etcdPut struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value,omitempty"`
	}
	etcdOperation struct {
		Put etcdPut `json:"requestPut"`
	}
	etcdTransaction struct {
		// Operations run if the transaction's conditions hold, and it has none.
		Operations []etcdOperation `json:"success"`
	}
)

// callEtcd calls a method of etcd's key-value API, and returns etcd's revision afterwards.
func (c *Cluster) callEtcd(method string, request any) (revision json.Number, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	client := http.Client{Timeout: 30 * time.Second}
	response, err := client.Post("http://"+c.etcdAddr+"/v3/kv/"+method, "application/json", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return "", fmt.Errorf("etcd refused the %s: %s", method, text)
	}
	var answer struct {
		Header struct{ Revision json.Number }
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Header.Revision, err
}
