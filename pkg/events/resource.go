package events

import "time"

// Resource is an object of any other kind that the watcher is asked to watch
// (--resources). Only its metadata is ever read, so it never holds a Secret's or a
// ConfigMap's data.
type Resource struct {
	ObjectRef
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Generation      int64  `json:"generation,omitempty"`
	// Labels and Annotations hold only the keys that the watcher is configured to copy
	// (--labels and --annotations).
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	CreatedAt   time.Time         `json:"createdAt,omitzero"`
}
