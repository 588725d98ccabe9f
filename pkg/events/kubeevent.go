package events

import "time"

// KubeEvent is one occurrence of a Kubernetes Event.
type KubeEvent struct {
	UID     string `json:"uid"`
	Name    string `json:"name"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Count is the total so far, not an increment.
	Count int `json:"count"`
	// Combined says that Count covers several similar messages.
	Combined bool `json:"combined,omitempty"`
	// Object is what the Event is about. For a pod or an owner that Taskwire
	// knows, its UID is that object's even if the Event gave another or none.
	Object    ObjectRef `json:"object"`
	Container string    `json:"container,omitempty"`
	Node      string    `json:"node,omitempty"`
	// Reporter is the component that wrote the Event.
	Reporter string    `json:"reporter,omitempty"`
	FirstAt  time.Time `json:"firstAt,omitzero"`
}
