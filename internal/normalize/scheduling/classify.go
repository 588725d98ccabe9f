package scheduling

import (
	"errors"
	"regexp"
	"slices"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// The built-in values of events.SchedulingReason.Code. They are published, and
// docs/workloads.md explains them.
const (
	codeInsufficient   = "insufficient"
	codeTaint          = "taint"
	codeCordoned       = "cordoned"
	codeNodeAffinity   = "node_affinity"
	codePodAffinity    = "pod_affinity"
	codeTopology       = "topology"
	codePorts          = "ports"
	codeStorage        = "storage"
	codeDevice         = "device"
	codeGang           = "gang"
	codeQuota          = "quota"           // The queue's quota is in use, so waiting helps.
	codeQuotaExceeded  = "quota_exceeded"  // The queue's quota can never hold the request.
	codeAdmissionCheck = "admission_check" // The queue has reserved quota, and waits for a check.
	codeNoNodes        = "no_nodes"
	codeSchedulerError = "scheduler_error"
	codeOther          = "other"
)

// Table holds the user's patterns. The built-in ones are tried after them, so the
// zero Table is ready to use.
type Table []Pattern

// Pattern gives a code to the reasons that match it.
type Pattern struct {
	Code string `yaml:"code"`
	// Match is tried on the text of one reason. Its first group, if it has one, names
	// the resource that is short.
	Match yamlfile.Pattern `yaml:"match"`
}

// Check implements yamlfile.Row.
func (p Pattern) Check() error {
	if p.Code == "" || p.Match.Regexp == nil {
		return errors.New("a reason needs a code and a match, like {code: insufficient, match: 'no free (\\S+)'}")
	}
	return nil
}

func newPattern(code, match string) Pattern {
	return Pattern{Code: code, Match: yamlfile.Pattern{Regexp: regexp.MustCompile(match)}}
}

// builtin is tried in order, and the first match wins. The order matters, because
// one reason can contain the words of another.
var builtin = Table{
	// A taint's name or a plugin's error can contain any of the words below.
	newPattern(codeNoNodes, `^no nodes available`),
	newPattern(codeTaint, `had (?:untolerated )?taint`),
	newPattern(codeSchedulerError, `^running \w+ plugin`),

	// Kueue gives a reason for each flavor. If one flavor could hold the request, waiting
	// helps, so codeQuota is tried first.
	newPattern(codeQuota, `insufficient unused quota for (\S+) in flavor`),
	newPattern(codeQuotaExceeded, `insufficient quota for (\S+) .*maximum capacity`),
	newPattern(codeQuotaExceeded, `resource (\S+) unavailable in ClusterQueue`),

	// Volcano's queues.
	newPattern(codeQuota, `queue resource quota insufficient(?:: insufficient ([^\s,]+))?`),
	newPattern(codeQuota, `resource in cluster is overused`),

	// The queues of YuniKorn, KAI, Koordinator and the plugin for elastic quotas.
	newPattern(codeQuota, `does not fit in queue|exceeds the available user quota|queue quota has been exceed`),
	newPattern(codeQuota, `workload is over quota|quota has reached the allowable limit`),
	newPattern(codeQuota, `^Insufficient quotas|ElasticQuota`),

	// A gang's message can quote any of the reasons below.
	newPattern(codeGang, `sibling pods|pod group is not ready|tasks in gang|minAvailable|`+
		`can possibly be assigned|(?i:podgroup)|for gang scheduling|^[Gg]ang `),

	// A volume's claim or node affinity is about storage, not devices or affinity.
	newPattern(codeStorage, `(?i)volume|free storage`),

	// Shortages: first those that name their resource.
	newPattern(codeInsufficient, `^Insufficient (\S+)$`),
	newPattern(codeInsufficient, `^Too many (pods)`),
	newPattern(codeInsufficient, `didn't have enough (?:resources|of mig profile)(?:: ([^\s,]+/[^\s,]+))?`),
	newPattern(codeInsufficient, `^no nodes with enough resources|^No node in the .* has .* resources|`+
		`waiting for cluster resources`),
	newPattern(codeInsufficient, `^Insufficient |resource fit failed|pod number exceeded|`+
		`CardInsufficient|CardTimeSlicingExhausted|NodeInsufficientDevice`),

	// Dynamic resource claims, and vGPUs.
	newPattern(codeDevice, `(?i)claim|allocate devices|device class|`+
		`DeviceSharing|CardTypeMismatch|CardNotHealth|NodeUnfitPod|node unregistered`),

	newPattern(codeCordoned, `were unschedulable`),
	newPattern(codeNodeAffinity, `node affinity|node selector|\[NodeAffinity`),
	newPattern(codePodAffinity, `affinity`),
	newPattern(codeTopology, `topology`),
	newPattern(codePorts, `free ports`),
}

// classify returns the code of a reason, and the resource that it names, if any.
func (t Table) classify(reason string) (code, resource string) {
	for _, pattern := range slices.Concat(t, builtin) {
		match := pattern.Match.FindStringSubmatch(reason)
		if match == nil {
			continue
		}
		if len(match) > 1 {
			resource = match[1]
		}
		return text.Line(pattern.Code, maxTextBytes), resource
	}
	return codeOther, ""
}

// missingObjectPattern matches a reason about something that the pod refers to but
// that does not exist, such as a volume claim. Waiting will not fix that.
var missingObjectPattern = regexp.MustCompile(`" not found|does not exist|doesn't exist|non-existent`)

// Fault says who is to blame for the wait, by the first reason that shows it. A
// shortage shows nothing: the pod may ask too much, or the cluster be too small.
func (m Message) Fault() events.Fault {
	for _, reason := range m.Reasons {
		if reason.Code == codeQuotaExceeded || missingObjectPattern.MatchString(reason.Text) {
			return events.FaultUser
		}
		if reason.Code == codeNoNodes || reason.Code == codeSchedulerError {
			return events.FaultInfrastructure
		}
	}
	return events.FaultUnknown
}

// OnlyWaitsForItsGang reports whether a pod waits for nothing but the other pods of
// its gang. One of those will have a reason that explains more.
func OnlyWaitsForItsGang(reasons []events.SchedulingReason) bool {
	for _, reason := range reasons {
		if reason.Code != codeGang {
			return false
		}
	}
	return len(reasons) > 0
}
