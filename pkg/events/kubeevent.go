package events

import "time"

// KubeEvent is one occurrence of a Kubernetes Event, the kind that "kubectl get
// events" lists.
type KubeEvent struct {
	UID     string `json:"uid"`
	Name    string `json:"name"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Count is the total number of occurrences so far, not an increment.
	Count int `json:"count"`
	// Combined is true if Kubernetes merged several similar messages, so that Count covers
	// them all.
	Combined bool `json:"combined,omitempty"`
	// Object is what the Event is about. For a pod or an owner that Taskwire knows, the
	// UID is that object's real one, even if the Event gave another or none.
	Object    ObjectRef `json:"object"`
	Container string    `json:"container,omitempty"`
	Node      string    `json:"node,omitempty"`
	// Reporter is the component that wrote the Event.
	Reporter string `json:"reporter,omitempty"`
	// FirstAt is the time of the first occurrence.
	FirstAt time.Time `json:"firstAt,omitzero"`
}
