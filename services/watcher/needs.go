package watcher

import (
	"slices"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

// Needs returns what the watcher must be allowed to do in NATS. With settings that [Check] refuses, that is only to
// read.
func Needs(cfg Config) journal.Needs {
	var needs journal.Needs
	watchers, _ := newWatchers(cfg) // Check reports this error.
	for _, w := range watchers {
		needs.Roles = append(needs.Roles, w.role())
		needs.Events = append(needs.Events, w.publishedSubjects()...)
	}
	return needs
}

// publishedSubjects returns subject filters that cover every event that this watcher can publish.
func (w *watcher) publishedSubjects() []string {
	// In a filter, an empty namespace matches all of them, and cluster-wide events too.
	clusterWide := []string{events.ClusterWide}
	watched := []string{""}
	watchedOrClusterWide := []string{""}
	if len(w.cfg.Namespaces) > 0 {
		watched = w.cfg.Namespaces
		watchedOrClusterWide = slices.Concat(watched, clusterWide)
	}

	var subjects []string
	add := func(namespaces []string, kinds ...events.Kind) {
		for _, namespace := range namespaces {
			for _, kind := range kinds {
				filter := events.Filter{Cluster: w.cfg.Cluster, Namespace: namespace, Kind: kind}
				subjects = append(subjects, filter.Subject())
			}
		}
	}
	add(clusterWide, events.KindWatcher, events.KindNode)
	add(watched, events.KindPod, events.KindTask)
	add(watchedOrClusterWide, events.KindEvent)
	if w.cfg.LogLines > 0 {
		add(watched, events.KindLog)
	}
	if w.cfg.Services {
		add(watched, events.KindService)
	}
	if len(w.cfg.Resources) > 0 {
		add(watchedOrClusterWide, events.KindResource)
	}
	return subjects
}
