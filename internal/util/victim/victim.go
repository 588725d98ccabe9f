// Package victim holds what the watcher, the notifier and the archiver must agree on to put the
// same failures down to one root cause.
package victim

import "time"

// Window is how long after a pod's failure its peers can still fail because of it, even if their
// task seems to have recovered meanwhile.
const Window = 30 * time.Second
