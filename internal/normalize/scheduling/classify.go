package scheduling

import (
	"errors"
	"regexp"
	"slices"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/util/text"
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

// Table is the users' patterns. The built-in ones follow them.
type Table []Pattern

// Pattern gives a code to the reasons that match.
type Pattern struct {
	Code string `yaml:"code"`
	// Match's first group, if it has one, is the resource.
	Match yamlfile.Pattern `yaml:"match"`
}

// Check implements yamlfile.Row.
func (p Pattern) Check() error {
	if p.Code == "" || p.Match.Regexp == nil {
		return errors.New("a reason needs a code and a match, like {code: insufficient, match: 'no free (\\S+)'}")
	}
	return nil
}

func is(code, match string) Pattern {
	return Pattern{code, yamlfile.Pattern{Regexp: regexp.MustCompile(match)}}
}

// patterns are tried in order: a volume's node affinity is about storage, and
// a gang's message quotes other reasons.
var patterns = Table{
	is(noNodes, `^no nodes available`),
	is(taint, `had (?:untolerated )?taint`),
	is(failure, `^running \w+ plugin`),
	is(quota, `insufficient unused quota for (\S+) in flavor`), // If one flavor could, waiting helps.
	is(overQuota, `insufficient quota for (\S+) .*maximum capacity`),
	is(overQuota, `resource (\S+) unavailable in ClusterQueue`),
	is(quota, `queue resource quota insufficient(?:: insufficient ([^\s,]+))?`),
	is(quota, `resource in cluster is overused`),
	is(gang, `sibling pods|pod group is not ready|tasks in gang|minAvailable|can possibly be assigned|(?i:podgroup)`),
	is(storage, `(?i)volume|free storage`),
	is(insufficient, `^Insufficient (\S+)$`),
	is(insufficient, `^Too many (pods)`),
	is(insufficient, `^Insufficient |resource fit failed|pod number exceeded|CardInsufficient|CardTimeSlicingExhausted|NodeInsufficientDevice`),
	is(device, `(?i)claim|allocate devices|device class|DeviceSharing|CardTypeMismatch|CardNotHealth|NodeUnfitPod|node unregistered`),
	is(cordoned, `were unschedulable`),
	is(nodeAffinity, `node affinity|node selector|\[NodeAffinity`),
	is(podAffinity, `affinity`),
	is(topology, `topology`),
	is(ports, `free ports`),
}

func (t Table) classify(reason string) (code, resource string) {
	for _, p := range slices.Concat(t, patterns) {
		if found := p.Match.FindStringSubmatch(reason); found != nil {
			if len(found) > 1 {
				resource = found[1]
			}
			return text.Line(p.Code, maxText), resource
		}
	}
	return other, ""
}

// mistake matches what no amount of waiting mends.
var mistake = regexp.MustCompile(`" not found|does not exist|doesn't exist|non-existent`)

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

// OnlyWaitsForItsGang reports reasons that point at other pods, and so explain least.
func OnlyWaitsForItsGang(reasons []events.SchedulingReason) bool {
	return len(reasons) > 0 && !slices.ContainsFunc(reasons, func(r events.SchedulingReason) bool { return r.Code != gang })
}
