package feed_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/taskwire/taskwire/services/watcher/internal/partial"
)

func TestAListWhosePagesAreTooLargeIsReadInSmallerOnes(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		want := map[string][]string{}
		for i := range 100 {
			_, pod := r.addJob(fmt.Sprint("train-", i))
			want[pod.Name] = []string{"created"}
		}
		r.cluster.pods.largestPage = 40

		r.start()
		r.wantVerbsByPod(want)
		r.wantHealthy()
	})
}

func TestAChangeThatIsTooLargeIsSkippedWithAGap(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		_, pod := r.addJob("train")
		r.startAndForget()

		r.cluster.update(func() {
			r.cluster.pods.unreadable = map[int]error{r.cluster.version + 1: partial.ErrTooLarge}
		})
		r.failPod(pod)
		r.wait(time.Second)

		r.wantEvents("watcher.gap pods", "pod.failed train-0 (reconstructed)")
		r.wantHealthy()
	})
}
