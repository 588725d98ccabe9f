// Package evidence says what counts against a node. The archive's repair list and the alert
// suspect-node both go by it.
//
// [OfFailure] weighs the cause of a failure, and [OfNode] what a node itself reports. Some
// failures prove nothing alone, and count only if there are too many. [Origin] says which of
// those may have come from the same bug.
package evidence

// Kind is a kind of evidence. Its values are stored, and rules can test them.
type Kind string

const (
	// None counts for nothing: a user's bug, a victim, a preemption, a drain.
	None Kind = ""

	// Lost is a node that stopped responding or stopped being ready.
	Lost Kind = "lost"
	// Device is an accelerator that went missing or was reported as failed.
	Device Kind = "device"
	// AllDevices is a node that offers none of its accelerators. It also looks like that
	// while its device plugin restarts.
	AllDevices Kind = "all_devices"
	// Fault is a failure that names the node's hardware or software, such as an ECC error.
	Fault Kind = "fault"

	// Unexplained is a failure that the node or something else can have caused, such as a hang.
	Unexplained Kind = "unexplained"
	// Exit is a failure that looks like the user's, but that a bad node also produces.
	Exit Kind = "exit"

	// Planned is a node that went away on purpose. It excuses the loss of the pods on it.
	Planned Kind = "planned"
)

// IsDoubtful reports whether evidence of this kind counts only if there is more of it than
// chance would give.
func (k Kind) IsDoubtful() bool { return k == Unexplained || k == Exit }
