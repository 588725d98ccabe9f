package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/times"
)

// nodeHealth says whether a node has been well since its last repair.
func nodeHealth(versions []NodeVersion, past NodePast) api.NodeHealth {
	health := api.NodeHealth{Repair: lastRepair(versions, past.RecentIncidents)}
	var repairedAt time.Time
	if health.Repair != nil {
		repairedAt = health.Repair.At
	}
	for _, incident := range past.RecentIncidents {
		if lastStruckAt(incident).After(repairedAt) {
			health.Incidents++
		}
	}

	// Of the time since an older repair, not all the incidents are known.
	wasRepairedRecently := repairedAt.After(past.RecentSince)
	recently := "in the last " + FormatDuration(api.HealthWindow)
	incidents := FormatCount(health.Incidents, "incident")
	latest := past.Latest

	health.Status = api.HealthUnwell
	switch {
	case latest != nil && latest.Cause != nil && latest.state() != nodeDeleted:
		health.Summary = "It is in trouble now."
	case health.Incidents > 0 && wasRepairedRecently:
		health.Summary = "It has had " + incidents + " since its last repair."
	case health.Incidents > 0:
		health.Summary = "It has had " + incidents + " " + recently + ", and no repair has been seen since."
	case latest == nil:
		health.Status = api.HealthUnknown
		health.Summary = "Its state is not on record. It has had no incident " + recently + "."
	case wasRepairedRecently:
		health.Status = api.HealthWell
		health.Summary = "It has been well since its last repair."
	default:
		health.Status = api.HealthWell
		health.Summary = "It has had no incident " + recently + "."
	}
	return health
}

// lastStruckAt returns when an incident began. But failures that count only by their number make one incident if they
// are alike, however far apart they are, and then it returns the time of the last.
func lastStruckAt(incident api.NodeIncident) time.Time {
	if incident.Kind == api.IncidentFirstToFail {
		return times.Latest(incident.At, incident.EndedAt)
	}
	return incident.At
}

// lastRepair returns the last time that a node was put back into service after trouble, or nil. A node that recovers by
// itself has not been repaired, and neither has one that had no trouble before it was taken out.
func lastRepair(versions []NodeVersion, incidents []api.NodeIncident) *api.NodeRepair {
	troubles := troubleTimes(versions)
	for _, incident := range incidents {
		troubles = append(troubles, incident.At, lastStruckAt(incident))
	}

	var repair *api.NodeRepair
	var repairedAt time.Time
	// howItReturns is set while the node is out of service.
	howItReturns := ""
	for i, version := range versions {
		isNewMachine := i > 0 && version.Node.UID != versions[i-1].Node.UID
		if isNewMachine || version.state() == nodeDeleted {
			howItReturns = api.RepairReturned
		} else if version.Node.Cordoned {
			howItReturns = cmp.Or(howItReturns, api.RepairUncordoned)
		}

		isBackInService := howItReturns != "" && version.state() == nodeReady && version.Cause == nil
		if !isBackInService {
			continue
		}
		isSinceLastRepair := func(at time.Time) bool { return at.After(repairedAt) && !at.After(version.At) }
		if slices.ContainsFunc(troubles, isSinceLastRepair) {
			repairedAt = version.At
			repair = &api.NodeRepair{At: repairedAt, How: howItReturns}
		}
		howItReturns = ""
	}
	return repair
}

// troubleTimes returns the times at which a node had a cause. It is no trouble for a node to be down unless it was in
// service before: a new one takes time to join, and a cordoned one is rebooted for upgrades.
func troubleTimes(versions []NodeVersion) []time.Time {
	var troubles []time.Time
	for i, version := range versions {
		wasInService := i > 0 && versions[i-1].state() == nodeReady
		if version.Cause != nil && (version.Node.Ready || wasInService) {
			troubles = append(troubles, version.At)
		}
	}
	return troubles
}
