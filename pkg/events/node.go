package events

import "time"

// Node is a node's normalized state.
type Node struct {
	UID  string `json:"uid"`
	Name string `json:"name"`
	// Ready follows the node's Ready condition, but changes only once the new value has
	// held for ten seconds.
	Ready    bool `json:"ready"`
	Cordoned bool `json:"cordoned,omitempty"`
	// Problems are the conditions other than Ready that report trouble, such as
	// DiskPressure or a node problem detector's KernelDeadlock.
	Problems []Condition `json:"problems,omitempty"`
	// Taints are written as kubectl writes them: key=value:effect.
	Taints  []string `json:"taints,omitempty"`
	Roles   []string `json:"roles,omitempty"`
	Address string   `json:"address,omitempty"`
	Zone    string   `json:"zone,omitempty"`
	// Group is the node pool or node group that the node belongs to.
	Group string `json:"group,omitempty"`
	// Allocatable gives the node's allocatable resources in base units (cores, bytes,
	// devices).
	Allocatable  map[string]float64 `json:"allocatable,omitempty"`
	Accelerators []Accelerator      `json:"accelerators,omitempty"`

	CreatedAt time.Time `json:"createdAt,omitzero"`
	DeletedAt time.Time `json:"deletedAt,omitzero"`
}

// Accelerator counts a node's allocatable devices of one kind, such as GPUs.
type Accelerator struct {
	// Resource is the name of the extended resource, such as nvidia.com/gpu.
	Resource string `json:"resource"`
	// Count is in the resource's own units, which may be replicas or slices of a device.
	Count int `json:"count"`
	// Devices is how many physical devices those units make. An older watcher leaves it out.
	Devices float64 `json:"devices,omitempty"`
	Model   string  `json:"model,omitempty"`
}
