package fleetmetrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

var nodeStates = []string{"ready", "cordoned", "notready"}

// reading has the values of all the gauges at one moment. Each starts empty, so the series of a
// cluster or a model that has gone go with it.
type reading struct {
	takenAt time.Time
	// vectors has all of those below.
	vectors []*prometheus.GaugeVec

	lastHeard, tasks, nodes, suspects             *prometheus.GaugeVec
	capacity, requested, available, lost, pending *prometheus.GaugeVec
	hoursLost                                     *prometheus.GaugeVec
}

func newReading(takenAt time.Time) *reading {
	r := &reading{takenAt: takenAt}
	r.lastHeard = r.newGauge("last_heard_timestamp_seconds",
		"When the cluster's watcher was last heard. The other gauges are as of then.")
	r.tasks = r.newGauge("tasks", "Tasks that have not ended, and those that ended in the last hour.", "state")
	r.nodes = r.newGauge("nodes", "Nodes that are in the cluster.", "state")
	r.suspects = r.newGauge("suspect_nodes", "Nodes on the repair list, which covers 30 days.")
	r.capacity = r.newGauge("accelerators_capacity", "Devices that the nodes have when all of them work.", "model")
	r.requested = r.newGauge("accelerators_requested", "Devices that the pods on the nodes hold.", "model")
	r.available = r.newGauge("accelerators_available",
		"Devices that no pod holds, on nodes that are ready and not cordoned.", "model")
	r.lost = r.newGauge("accelerators_lost",
		"Devices on nodes that are not ready, and those that a node no longer offers.", "model")
	r.pending = r.newGauge("accelerators_pending", "Devices that pods with no node yet ask for.")
	r.hoursLost = r.newGauge("accelerator_hours_lost",
		"Device-hours of the last 24 hours that were lost to failures, by root cause.", "cause", "fault")
	return r
}

// newGauge adds a gauge whose first label is the cluster.
func (r *reading) newGauge(name, help string, moreLabels ...string) *prometheus.GaugeVec {
	labels := append([]string{"cluster"}, moreLabels...)
	vector := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: namePrefix + name, Help: help}, labels)
	r.vectors = append(r.vectors, vector)
	return vector
}

func (r *reading) addFleet(fleet store.Fleet) {
	for _, cluster := range fleet.Clusters {
		r.lastHeard.WithLabelValues(cluster.Cluster).Set(float64(cluster.HeardAt.Unix()))
		r.startAtZero(cluster.Cluster)
	}
	for _, tasks := range fleet.Tasks {
		state := events.State(tasks.State)
		if !slices.Contains(vocabulary.TaskStates, state) {
			state = events.StateUnknown
		}
		r.tasks.WithLabelValues(tasks.Cluster, string(state)).Add(float64(tasks.Count))
	}
	for _, nodes := range fleet.Nodes {
		r.nodes.WithLabelValues(nodes.Cluster, nodes.State).Set(float64(nodes.Count))
	}
	for _, devices := range fleet.Accelerators {
		r.capacity.WithLabelValues(devices.Cluster, devices.Model).Set(devices.Capacity)
		r.requested.WithLabelValues(devices.Cluster, devices.Model).Set(devices.Requested)
		r.available.WithLabelValues(devices.Cluster, devices.Model).Set(devices.Available)
		r.lost.WithLabelValues(devices.Cluster, devices.Model).Set(devices.Lost)
	}
	for _, pending := range fleet.Pending {
		r.pending.WithLabelValues(pending.Cluster).Set(pending.Devices)
	}
}

// startAtZero makes a count of none show as 0, and not as a missing series.
func (r *reading) startAtZero(cluster string) {
	for _, state := range vocabulary.TaskStates {
		r.tasks.WithLabelValues(cluster, string(state))
	}
	for _, state := range nodeStates {
		r.nodes.WithLabelValues(cluster, state)
	}
	r.suspects.WithLabelValues(cluster)
	r.pending.WithLabelValues(cluster)
}

func (r *reading) addSuspects(suspects []api.Suspect) {
	for _, suspect := range suspects {
		r.suspects.WithLabelValues(suspect.Cluster).Inc()
	}
}

func (r *reading) addLosses(rows []api.UsageRow) {
	for _, row := range rows {
		if row.LostGPUHours > 0 {
			cause, fault := knownCause(row.Cause, row.Fault)
			r.hoursLost.WithLabelValues(row.Cluster, cause, fault).Add(row.LostGPUHours)
		}
	}
}
