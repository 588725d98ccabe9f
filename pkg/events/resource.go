package events

import "time"

// Resource is an object of any other kind. Only its metadata is ever read, so
// it never holds a Secret's or a ConfigMap's data.
type Resource struct {
	ObjectRef
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Generation      int64  `json:"generation,omitempty"`
	// Labels and Annotations are those that the watcher's settings choose.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	CreatedAt   time.Time         `json:"createdAt,omitzero"`
}
