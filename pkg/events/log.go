package events

// Log is the last lines of a container that ended badly. Common secret patterns
// are masked, but a log can hold anything that its program printed.
type Log struct {
	// Name is the pod's.
	Name      string `json:"name"`
	PodUID    string `json:"podUid"`
	Container string `json:"container"`
	// Run is the [Exit.Run] of the instance that printed them.
	Run   int      `json:"run"`
	Lines []string `json:"lines"`
	// Truncated says that there were earlier lines, or that some were cut.
	Truncated bool `json:"truncated,omitempty"`
	// Signature is the known killer that the lines show, if any.
	Signature *Signature `json:"signature,omitempty"`
}

// Signature is a known killer, recognized in a container's last words.
type Signature struct {
	Name string `json:"name"`
	// Line is the line that showed it.
	Line    string `json:"line"`
	Summary string `json:"summary"`
	Fault   Fault  `json:"fault"`
	Advice  string `json:"advice,omitempty"`
}
