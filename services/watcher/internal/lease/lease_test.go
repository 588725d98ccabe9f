package lease

import (
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection"
)

// In the worst case a standby sees the last renewal one pause late, and its expiry another pause late.
func TestAStandbyCanTakeOverWithinThreeSecondsOfTheLeasesEnd(t *testing.T) {
	const timeToResumeWatches = 500 * time.Millisecond
	longestPause := time.Duration((1 + leaderelection.JitterFactor) * float64(retryPeriod))

	if delay := 2*longestPause + timeToResumeWatches; delay > 3*time.Second {
		t.Errorf("a takeover can be %s late", delay)
	}
}
