// Command etcd is the etcd that tests run behind kube-apiserver. It is built
// from source because packaged versions are too old to serve streamed lists
// and watches on quiet kinds.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
