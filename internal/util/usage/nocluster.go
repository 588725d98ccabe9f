package usage

import "errors"

// ErrNoCluster means that neither a kubeconfig nor a pod's service account names a cluster. The watcher wraps it in
// a usage error, and `taskwire check` looks for it in order to skip the Kubernetes checks.
var ErrNoCluster = errors.New("no cluster is configured")
