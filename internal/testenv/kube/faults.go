package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"
)

// ShutDownPart is StopPart after a SIGTERM and up to half a minute to obey it.
func (c *Cluster) ShutDownPart(name string) {
	c.t.Helper()
	if proc := c.process(name); proc != nil {
		proc.Stop(syscall.SIGTERM, 30*time.Second)
	}
	c.StopPart(name)
}

// Compact makes etcd forget every version but the present one.
func (c *Cluster) Compact() error {
	// Compacting twice at one revision is an error, so make a new one.
	revision, err := c.callEtcd("put", `{"key": "Y29tcGFjdA=="}`)
	if err == nil {
		_, err = c.callEtcd("compaction", `{"revision": `+revision+`}`)
	}
	return err
}

func (c *Cluster) callEtcd(method, body string) (revision string, err error) {
	client := http.Client{Timeout: 30 * time.Second}
	response, err := client.Post("http://"+c.etcdAddr+"/v3/kv/"+method, "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return "", fmt.Errorf("etcd refused the %s: %s", method, text)
	}
	var answer struct{ Header struct{ Revision string } }
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Header.Revision, err
}
