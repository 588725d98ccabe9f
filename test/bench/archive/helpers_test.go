//go:build bench

// Package archive_test measures the archiver: how fast it answers from a large archive (queries_test.go), and how
// fast it catches up with a backlog (ingest_test.go). Both benchmarks fail when they miss a target.
// docs/performance.md describes the method.
package archive_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// get returns the body at a URL, or an error unless the answer is 200 OK. It reads the body into one buffer of the
// announced length, so that growing a buffer does not add to the measured time.
func get(url string) ([]byte, error) {
	response, err := http.Get(url) //nolint:gosec // It is the test's own server.
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	body := make([]byte, max(response.ContentLength, 0))
	if _, err := io.ReadFull(response.Body, body); err != nil {
		return body, err
	}
	if response.StatusCode != http.StatusOK {
		return body, errors.New(url + ": " + string(body))
	}
	return body, nil
}

// newRandom returns a source with a fixed seed, so that all runs do the same work.
func newRandom() *rand.Rand {
	return rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Runs must be alike.
}

// formatUUID writes the first 16 bytes of a hash as a UUID.
func formatUUID(hash []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", hash[:4], hash[4:6], hash[6:8], hash[8:10], hash[10:16])
}

// percentile returns the smallest value that is no less than p percent of the values. For 0 it returns the minimum.
func percentile[T time.Duration | float64](values []T, p int) T {
	sorted := slices.Sorted(slices.Values(values))
	rank := (len(sorted)*p + 99) / 100 // Rounded up.
	return sorted[max(rank-1, 0)]
}
