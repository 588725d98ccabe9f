package storm

// This file holds the faults that lie in what Taskwire reads: the cluster's objects, and the events on the stream.

import (
	"errors"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// These say how many pods have owners that cannot be read.
const (
	missingOwnerCount = 30
	hungOwnerCount    = 8
)

func runOversizedPod(in *injector) { in.must(in.Driver.RunOversizedPod(in.t.Context())) }

func runSkewedJobs(in *injector) { in.must(in.Driver.RunSkewedJobs(in.t.Context())) }

// hangOwners runs pods whose owners are missing, and pods whose owners cannot be read for some seconds.
func hangOwners(in *injector) { whileOwnersHang(in, func() {}) }

// hangOwnersBesideBystander does the same, and runs an unrelated pod that must not be held up. Any other fault could
// hold that pod up with good reason, so this one needs the deployment to itself.
func hangOwnersBesideBystander(in *injector) {
	in.AwaitLeader(in.Watchers)
	whileOwnersHang(in, func() { in.must(in.Driver.RunBystander(in.t.Context())) })
}

func whileOwnersHang(in *injector, meanwhile func()) {
	in.restartOrHang.Lock()
	defer in.restartOrHang.Unlock()
	release := in.Conversion.Hang()
	defer release()

	in.must(in.Driver.RunPodsOfMissingOwners(in.t.Context(), missingOwnerCount))
	// These come last, so that even on a slow machine they are still held when a bystander follows.
	in.must(in.Driver.RunPodsOfCustomOwners(in.t.Context(), hungOwnerCount))
	meanwhile()

	in.Await("a read of an owner to hang", func() error {
		if in.Conversion.UnansweredCalls() == 0 {
			return errors.New("the conversion webhook has had no call")
		}
		return nil
	})
	// A watcher that waits for the owners must not be released in time to pass.
	longEnough := check.MaxBystanderDelay.Seconds() + 1
	in.waitSeconds(longEnough, longEnough+2)
}

// republish publishes old events again, after the archivers have stored them.
func republish(in *injector) {
	const readBefore = true
	in.Republish(readBefore)
}

// republishUnread does so while both archivers are down. Events and their copies can then come in one batch.
func republishUnread(in *injector) {
	for _, archiver := range in.Archivers {
		archiver.Kill()
	}
	in.waitSeconds(1, 2)
	const readBefore = false
	in.Republish(readBefore)
	for _, archiver := range in.Archivers {
		archiver.Start()
	}
}
