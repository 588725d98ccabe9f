// Package e2e runs the taskwire binary against a real Kubernetes control plane, a real NATS server and a real
// Postgres. Each test stages an incident and checks what a user would see of it. There is no kubelet and no operator,
// so the tests write the statuses of pods and custom resources themselves.
//
// Read pipeline_test.go first: it follows one failed Job through all three services. The helpers are in
// helpers_service_test.go (taskwire processes), helpers_cluster_test.go and helpers_crd_test.go (Kubernetes objects),
// helpers_inbox_test.go (the events that come out) and helpers_reading_test.go (comparing those with a reading).
// helpers_gang_test.go plays recorded training failures, with a kubelet that serves only logs.
package e2e
