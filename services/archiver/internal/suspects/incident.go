package suspects

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/evidence"
	"github.com/taskwire/taskwire/internal/util/times"
)

const (
	// aftermath is how long after one sign of an incident another can still belong to it. It
	// covers a collective's time-out, and a node that flaps.
	aftermath = 15 * time.Minute
	// alertLookBack is how long before an alert opened the failures that it counted can have happened.
	alertLookBack = time.Hour
)

// incident is the records of one time that a node was in trouble.
type incident struct {
	// kind is one of those of an [api.NodeIncident].
	kind        string
	summary     string
	at, endedAt time.Time
	records     []*Record
	// lostGPUHours is the sum over the records.
	lostGPUHours float64
}

func newIncident(r *Record) *incident {
	i := &incident{kind: incidentKind(r.Kind), summary: r.Summary, at: r.At}
	i.add(r)
	return i
}

func incidentKind(kind evidence.Kind) string {
	switch kind {
	case evidence.Lost:
		return api.IncidentLost
	case evidence.Device, evidence.AllDevices:
		return api.IncidentDevice
	case evidence.Fault:
		return api.IncidentFault
	}
	return api.IncidentFirstToFail
}

// groupIncidents makes incidents of one node's records, which are in the order of their times.
func groupIncidents(records []*Record) []*incident {
	var incidents []*incident
	for _, r := range records {
		if i := latestThatExplains(incidents, r); i != nil {
			i.add(r)
		} else {
			incidents = append(incidents, newIncident(r))
		}
	}
	return incidents
}

func latestThatExplains(incidents []*incident, r *Record) *incident {
	for _, i := range slices.Backward(incidents) {
		if i.explains(r) {
			return i
		}
	}
	return nil
}

// explains reports whether a record is one more sign of the incident. A task that came to the
// node later, and failed there too, is a new incident.
func (i *incident) explains(r *Record) bool {
	if r.At.Before(i.at.Add(-aftermath)) || r.At.After(i.endedAt.Add(aftermath)) {
		return false
	}
	if r.Kind == evidence.Lost {
		// A node that has lacked a device for days can also be lost.
		return i.kind == api.IncidentLost || r.At.Sub(i.at) <= aftermath
	}
	wasAlreadyRunning := !r.PodStartedAt.After(i.at)
	return r.isNodesOwn() || wasAlreadyRunning || i.hurt(r.Task.ID)
}

func (i *incident) hurt(taskID string) bool {
	return slices.ContainsFunc(i.records, func(r *Record) bool { return r.Task.ID == taskID })
}

// add puts a record in the incident. The node's own first account of it gives the kind and the summary.
func (i *incident) add(r *Record) {
	if r.isNodesOwn() && !slices.ContainsFunc(i.records, (*Record).isNodesOwn) {
		i.kind = incidentKind(r.Kind)
		i.summary = r.Summary
	}
	i.endedAt = times.Latest(i.endedAt, r.EndedAt)
	i.records = append(i.records, r)
	i.lostGPUHours += r.LostGPUHours
}

// addDoubtfulIncidents makes incidents of the doubtful failures that count: one of all those that
// a single bug could explain.
func (n *nodeEvidence) addDoubtfulIncidents() {
	certain := n.incidents
	byOrigin := map[string]*incident{}
	origins := originsByTask(n.doubtful)
	for _, r := range n.doubtful {
		if !n.standsOut && !n.wasAlertedOn(r) {
			continue
		}
		origin := origins[r.Task.ID]
		if i := latestThatExplains(certain, r); i != nil && r.At.Sub(i.at) <= aftermath {
			i.add(r)
		} else if i := byOrigin[origin]; i != nil {
			i.add(r)
		} else {
			byOrigin[origin] = newIncident(r)
			n.incidents = append(n.incidents, byOrigin[origin])
		}
	}
}

// wasAlertedOn reports whether a failure is among those of a suspect-node alert. The notifier
// has then judged it already, and the list agrees.
func (n *nodeEvidence) wasAlertedOn(r *Record) bool {
	return slices.ContainsFunc(n.alerts, func(alert Alert) bool {
		return !r.At.Before(alert.OpenedAt.Add(-alertLookBack)) && !r.At.After(alert.ResolvedAt)
	})
}

// noteOpenAlert lists a node whose alert is open, even if none of the failures is on record. That
// is so while their tasks have neither ended nor been restarted.
func (n *nodeEvidence) noteOpenAlert(now time.Time) {
	for _, alert := range n.alerts {
		if alert.ResolvedAt.After(now) {
			n.openAlert = &incident{
				kind:    api.IncidentFirstToFail,
				summary: alert.Summary,
				at:      alert.OpenedAt,
				endedAt: alert.OpenedAt,
			}
		}
	}
}

// describe returns the incident as the API gives it at a time.
func (i *incident) describe(now time.Time) api.NodeIncident {
	described := api.NodeIncident{Kind: i.kind, At: i.at.UTC(), Summary: i.summary, LostGPUHours: i.lostGPUHours}
	if !i.endedAt.After(now) {
		described.EndedAt = i.endedAt.UTC()
	}
	for _, r := range i.records {
		if !r.isNodesOwn() && !slices.Contains(described.Tasks, r.Task) {
			described.Tasks = append(described.Tasks, r.Task)
		}
	}
	return described
}
