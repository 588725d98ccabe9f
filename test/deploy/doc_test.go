// Package deploy tests the files in deploy/ against real servers. It also tests the commands that an operator runs
// beside them: check, ready and version.
//
// No container runs. The Compose files are only parsed, and the Helm chart and the kustomize overlays are installed
// on a control plane that has no kubelet. helpers_install_test.go then runs the Deployments' containers as plain
// processes.
package deploy
