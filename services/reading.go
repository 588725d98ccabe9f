package services

// Reading says how to read a cluster's objects. The zero value suits most
// clusters. The tables are YAML, in the forms that docs/workloads.md gives.
type Reading struct {
	// Labels and Annotations are the keys to carry on events. * stands for any characters.
	Labels, Annotations []string
	// UserKeys are the labels and annotations that name a task's user, best first.
	UserKeys []string
	// NodeGroupLabel names a node's group, ahead of the cloud providers' own labels.
	NodeGroupLabel string
	// NormalEvents publishes every Normal Event, not only the few that matter.
	NormalEvents bool

	// Workloads adds to the table of custom workloads' statuses.
	Workloads string
	// Groups joins pods that have no owner into tasks.
	Groups string
	// Signatures adds to the table of killers in a container's last words.
	Signatures string
	// SchedulerReasons adds to the table of schedulers' wordings.
	SchedulerReasons string
}
