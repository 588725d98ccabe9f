package ingest

import (
	"testing"
	"time"
)

func TestPartLimitFollowsTheDatabase(t *testing.T) {
	const fast, slow = time.Second, 10 * time.Second
	cases := []struct {
		name      string
		got, want partLimit
	}{
		{"a fast write", firstPartLimit.afterSuccess(fast), 5000},
		{"a fast write near the top", partLimit(10_000).afterSuccess(fast), largestPartLimit},
		{"a slow write", partLimit(5000).afterSuccess(slow), 2500},
		{"a slow write of few messages", partLimit(600).afterSuccess(slow), minBatchSize},
		{"a failure", limitAfterFailure(801), 400},
		{"a failure of one message", limitAfterFailure(1), 1},
	}
	for _, c := range cases {
		if c.got != c.want {
			t.Errorf("after %s the limit is %d, want %d", c.name, c.got, c.want)
		}
	}
}
