// Package deploy tests the files in deploy/ against real servers. It also tests the commands that an operator runs
// beside them: check, ready and version.
//
// No container runs. The Compose files are only parsed, and the Kubernetes manifests are applied to a control plane
// that has no kubelet. helpers_install_test.go then runs the Deployments' containers as plain processes.
package deploy
