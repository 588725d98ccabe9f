package scheduling

import (
	"regexp"

	"github.com/taskwire/taskwire/pkg/events"
)

// The codes of reasons.
const (
	insufficient = "insufficient"
	taint        = "taint"
	cordoned     = "cordoned"
	nodeAffinity = "node_affinity"
	podAffinity  = "pod_affinity"
	topology     = "topology"
	ports        = "ports"
	storage      = "storage"
	device       = "device"
	gang         = "gang"
	quota        = "quota"
	overQuota    = "quota_exceeded"
	noNodes      = "no_nodes"
	failure      = "scheduler_error"
	other        = "other"
)

type pattern struct {
	code string
	// match's first group, if it has one, is the resource.
	match *regexp.Regexp
}

// patterns are tried in order: a volume's node affinity is about storage, and
// a gang's message quotes other reasons.
var patterns = []pattern{
	{noNodes, regexp.MustCompile(`^no nodes available`)},
	{failure, regexp.MustCompile(`^running \w+ plugin`)},
	{overQuota, regexp.MustCompile(`insufficient quota for (\S+) .*maximum capacity`)},
	{overQuota, regexp.MustCompile(`resource (\S+) unavailable in ClusterQueue`)},
	{quota, regexp.MustCompile(`insufficient unused quota for (\S+) in flavor`)},
	{quota, regexp.MustCompile(`queue resource quota insufficient(?:: insufficient ([^\s,]+))?`)},
	{quota, regexp.MustCompile(`resource in cluster is overused`)},
	{gang, regexp.MustCompile(`sibling pods|pod group is not ready|tasks in gang|minAvailable|(?i:podgroup)`)},
	{storage, regexp.MustCompile(`(?i)volume|free storage`)},
	{insufficient, regexp.MustCompile(`^Insufficient (\S+)$`)},
	{insufficient, regexp.MustCompile(`^Too many (pods)`)},
	{insufficient, regexp.MustCompile(`^Insufficient |resource fit failed|pod number exceeded|CardInsufficient|CardTimeSlicingExhausted|NodeInsufficientDevice`)},
	{device, regexp.MustCompile(`(?i)claim|allocate devices|device class|DeviceSharing|CardTypeMismatch|CardNotHealth|NodeUnfitPod|node unregistered`)},
	{taint, regexp.MustCompile(`taint`)},
	{cordoned, regexp.MustCompile(`were unschedulable`)},
	{nodeAffinity, regexp.MustCompile(`node affinity|node selector|\[NodeAffinity`)},
	{podAffinity, regexp.MustCompile(`affinity`)},
	{topology, regexp.MustCompile(`topology`)},
	{ports, regexp.MustCompile(`free ports`)},
}

func classify(reason string) (code, resource string) {
	for _, p := range patterns {
		if found := p.match.FindStringSubmatch(reason); found != nil {
			if len(found) > 1 {
				resource = found[1]
			}
			return p.code, resource
		}
	}
	return other, ""
}

// mistake matches what no amount of waiting mends.
var mistake = regexp.MustCompile(`" not found|does not exist|non-existent`)

// Fault is whose doing the wait looks like. A shortage is nobody's for sure:
// the pod may ask too much, or the cluster be too small.
func (m Message) Fault() events.Fault {
	for _, r := range m.Reasons {
		switch {
		case r.Code == overQuota, mistake.MatchString(r.Text):
			return events.FaultUser
		case r.Code == noNodes, r.Code == failure:
			return events.FaultInfrastructure
		}
	}
	return events.FaultUnknown
}
