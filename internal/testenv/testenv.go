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

// waitTimeout limits every wait in this package. It can be generous, because only a failing test reaches it.
const waitTimeout = 90 * time.Second

// Eventually calls cond until it returns nil. After 90 seconds it fails the test with cond's last error. An error that
// is wrapped by backoff.Permanent fails the test at once.
func Eventually(t testing.TB, what string, cond func() error) {
	t.Helper()
	began := time.Now()
	intervals := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(5*time.Millisecond),
		backoff.WithMaxInterval(200*time.Millisecond),
		backoff.WithMaxElapsedTime(waitTimeout),
	)
	if err := backoff.Retry(cond, intervals); err != nil {
		t.Fatalf("gave up after %s waiting for %s: %v", time.Since(began).Round(time.Second), what, err)
	}
}
