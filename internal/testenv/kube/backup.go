package kube

import (
	"os"
	"testing"
)

// BackUp copies etcd's data. The function that it returns puts the copy back,
// which sends every resourceVersion backwards. Both restart etcd and the API server.
func (c *Cluster) BackUp(t testing.TB) (restore func()) {
	t.Helper()
	data, backup := c.path("etcd"), c.path("etcd-backup")
	move := func(to, from string) {
		c.StopPart(APIServer)
		c.StopPart(Etcd)
		must(t, "clear "+to, os.RemoveAll(to))
		must(t, "copy etcd's data", os.CopyFS(to, os.DirFS(from)))
		c.StartPart(Etcd)
		c.StartPart(APIServer)
	}
	move(backup, data)
	return func() { move(data, backup) }
}
