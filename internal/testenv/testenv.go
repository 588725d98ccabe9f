// Package testenv gives tests real servers and the real taskwire binary. It
// never skips a test: a missing program fails it. Everything listens on this
// machine only, is cleaned up with the test, and dies with the test binary.
//
// The Kubernetes control plane is in the sub-package kube, so that tests
// without it do not link client-go.
package testenv

import (
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// patience is generous because it is only ever used up by a failing test.
const patience = 90 * time.Second

// Eventually polls cond until it returns nil, and fails the test with its last
// error after 90 seconds. An error wrapped by backoff.Permanent fails at once.
func Eventually(t testing.TB, what string, cond func() error) {
	t.Helper()
	began := time.Now()
	err := backoff.Retry(cond, backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(5*time.Millisecond),
		backoff.WithMaxInterval(200*time.Millisecond),
		backoff.WithMaxElapsedTime(patience),
	))
	if err != nil {
		t.Fatalf("gave up after %s waiting for %s: %v", time.Since(began).Round(time.Second), what, err)
	}
}
