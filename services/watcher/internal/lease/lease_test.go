package lease

import (
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection"
)

func TestTheUnluckiestStandbyHasTimeToResumeWithinThreeSecondsOfTheLeasesEnd(t *testing.T) {
	const toResume = 500 * time.Millisecond
	longestPause := time.Duration((1 + leaderelection.JitterFactor) * float64(retryPeriod))
	if late := 2*longestPause + toResume; late > 3*time.Second {
		t.Errorf("it can be %s late", late)
	}
}
