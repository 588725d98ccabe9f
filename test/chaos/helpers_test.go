//go:build chaos

package chaos

import (
	"fmt"

	"github.com/taskwire/taskwire/test/chaos/deployment"
)

// awaitEvents waits until at least want events of a type have been recorded since the deployment started.
func awaitEvents(d *deployment.Deployment, eventType string, want int) {
	d.Await(eventType+" to be published", func() error {
		if got := countEvents(d, eventType); got < want {
			return fmt.Errorf("%d of %d are", got, want)
		}
		return nil
	})
}

func countEvents(d *deployment.Deployment, eventType string) int {
	count := 0
	for _, m := range d.Recorder.Messages() {
		if m.HasType(eventType) {
			count++
		}
	}
	return count
}
