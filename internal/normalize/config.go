package normalize

import (
	"regexp"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/internal/normalize/grouping"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
)

// Config is what the core needs to know of the watcher's settings. [Compile] makes
// one from what the user wrote.
type Config struct {
	Cluster string
	// Selector is the label selector of the pod watch, if it has one. An owner
	// then becomes a task only if it, its pod template or one of its pods matches.
	Selector labels.Selector

	// Labels and Annotations match the keys to carry on events. Nil matches none.
	Labels, Annotations *regexp.Regexp
	// UserKeys are the labels and annotations that name a user, ahead of taskwire.io/user.
	UserKeys []string
	// NodeGroupLabel names a node's group, ahead of the cloud providers' own labels.
	NodeGroupLabel string
	// NormalEvents publishes every Normal Event, not only the few that matter.
	NormalEvents bool

	// These tables hold the user's own entries. Each may be empty.
	Workloads        workloads.Table
	Groups           grouping.Table
	SchedulerReasons scheduling.Table
	Accelerators     accelerator.Table

	// Scanner reads logs and termination messages, with the user's own signatures.
	Scanner logscan.Scanner

	// Notice, if set, is called once for each task that has to be judged by its pods
	// because something is wrong with its owner, once for each extended resource or DRA
	// driver that the table of accelerators lacks, and once for each node with a wrong clock.
	Notice func(string)
}

// selects reports whether a set of labels is within the pod selector, if there is one.
func (cfg *Config) selects(set map[string]string) bool {
	return cfg.Selector == nil || cfg.Selector.Matches(labels.Set(set))
}
