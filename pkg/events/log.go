package events

// Log holds the last log lines of a container that ended badly, or that its failed peers
// point to. If the error is further back, the lines around it come first. Common patterns
// of secrets are masked, but a log can hold anything that its program printed.
type Log struct {
	// Name is the name of the pod.
	Name      string `json:"name"`
	PodUID    string `json:"podUid"`
	Container string `json:"container"`
	// Run says which instance of the container printed the lines. It matches [Exit.Run].
	Run   int      `json:"run"`
	Lines []string `json:"lines"`
	// Truncated is true if the log had earlier lines, or if some lines were shortened.
	Truncated bool `json:"truncated,omitempty"`
	// Signature is the failure signature that was found in the lines, if any.
	Signature *Signature `json:"signature,omitempty"`
}

// Signature is a failure signature: a known failure, such as CUDA running out of
// memory, that was recognized in a container's last log lines.
type Signature struct {
	// Name identifies the signature, for example cuda_oom.
	Name string `json:"name"`
	// Line is the log line that matched.
	Line string `json:"line"`
	// Summary describes the failure for people.
	Summary string `json:"summary"`
	Fault   Fault  `json:"fault"`
	// Advice suggests what to try.
	Advice string `json:"advice,omitempty"`
	// Victim is true for an error that a process gets because another one has gone.
	Victim bool `json:"victim,omitempty"`
}
