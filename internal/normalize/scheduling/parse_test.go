package scheduling

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/pkg/events"
)

// brief writes a message as "total: nodes code resource, ...".
func brief(m Message) string {
	var reasons []string
	for _, r := range m.Reasons {
		reasons = append(reasons, strings.TrimSpace(fmt.Sprint(r.Nodes, " ", r.Code, " ", r.Resource)))
	}
	total := "?"
	if m.TotalNodes != nil {
		total = fmt.Sprint(*m.TotalNodes)
	}
	return total + ": " + strings.Join(reasons, ", ")
}

const (
	three   = "0/3 nodes are available: "
	victims = "preemption: 0/3 nodes are available: 3 No preemption victims found for incoming pod."
	flavors = "couldn't assign flavors to pod set main: "
)

var messages = map[string]string{
	// The frame, from 1.20 to 1.34.
	three + "1 node(s) had taint {node-role.kubernetes.io/master: }, that the pod didn't tolerate, 2 Insufficient cpu.": "3: 1 taint, 2 insufficient cpu",
	three + "1 node(s) had untolerated taint {dedicated: gpu}, 2 Insufficient nvidia.com/gpu. " + victims:               "3: 1 taint, 2 insufficient nvidia.com/gpu",
	three + "3 Insufficient memory. " + victims + ".":                                                                   "3: 3 insufficient memory",
	three + "3 Insufficient nvidia.com/gpu. no new claims to deallocate, " + victims:                                    "3: 3 insufficient nvidia.com/gpu",
	three + "3 Insufficient cpu. still not schedulable, " + victims:                                                     "3: 3 insufficient cpu",
	three + "3 Insufficient cpu. preemption: not eligible due to preemptionPolicy=Never.":                               "3: 3 insufficient cpu",
	"0/12 nodes are available: 10 Insufficient cpu, 2 node(s) had untolerated taint(s), 9 Too many pods.":               "12: 10 insufficient cpu, 2 taint, 9 insufficient pods",
	three + "1 node(s) had untolerated taint {volume-affinity: claim}.":                                                 "3: 1 taint",

	// The other built-in reasons.
	three + "1 node(s) were unschedulable, 2 node(s) didn't match Pod's node affinity.":                                                                              "3: 1 cordoned, 2 node_affinity",
	three + "1 node(s) didn't match Pod's node affinity/selector, 2 node(s) didn't satisfy plugin(s) [NodeAffinity].":                                                "3: 1 node_affinity, 2 node_affinity",
	three + "1 node(s) didn't match pod affinity rules, 1 node(s) didn't match pod anti-affinity rules, 1 node(s) didn't satisfy existing pods anti-affinity rules.": "3: 1 pod_affinity, 1 pod_affinity, 1 pod_affinity",
	three + "1 node(s) didn't match pod topology spread constraints, 2 node(s) didn't have free ports for the requested pod ports.":                                  "3: 1 topology, 2 ports",

	// Volumes, some with no count.
	three + "3 pod has unbound immediate PersistentVolumeClaims.":                                                   "3: 3 storage",
	three + "pod has unbound immediate PersistentVolumeClaims. " + victims:                                          "3: 0 storage",
	three + `persistentvolumeclaim "data" is being deleted. ` + victims:                                             "3: 0 storage",
	three + `persistentvolumeclaim "data" bound to non-existent persistentvolume "pv-1".`:                           "3: 0 storage",
	three + `waiting for ephemeral volume controller to create the persistentvolumeclaim "data".`:                   "3: 0 storage",
	`persistentvolumeclaim "data" not found`:                                                                        "?: 0 storage",
	three + "1 node(s) had volume node affinity conflict, 2 node(s) didn't match PersistentVolume's node affinity.": "3: 1 storage, 2 storage",
	three + "1 node(s) didn't find available persistent volumes to bind, 1 node(s) exceed max volume count, 1 node(s) had no available volume zone, 1 node(s) did not have enough free storage.": "3: 1 storage, 1 storage, 1 storage, 1 storage",

	// No node list, or cut short.
	"no nodes available to schedule pods":                       "0: 0 no_nodes",
	"skip schedule deleting pod: ml/w-0":                        "?: ",
	`running PreBind plugin "VolumeBinding": binding timed out`: "?: 0 scheduler_error",
	"0/1 nodes are available: rejected at Permit.":              "1: 0 other",
	three + "1 Insufficient cpu, 2 Insufficient nvidia.c ...":   "3: 1 insufficient cpu, 0 other",
	three + "3 Insufficient cpu. preemption: 0/3 nod ...":       "3: 3 insufficient cpu",

	// Extenders and vGPUs.
	three + "1 Insufficient GPU Memory in one device, 2 Insufficient aliyun.com/gpu-mem.": "3: 1 insufficient, 2 insufficient aliyun.com/gpu-mem",
	`Post "http://127.0.0.1:32766/filter": connection refused`:                            "?: 0 other",
	three + "1 NodeUnfitPod, 2 node unregistered.":                                        "3: 1 device, 2 device",
	"no available node, 3 nodes do not meet":                                              "?: 0 other",
	"2 nodes CardInsufficientMemory(node-a,node-b)":                                       "?: 2 insufficient",
	"1 nodes CardTypeMismatch(node-a)":                                                    "?: 1 device",
	three + "3 Insufficient nvidia.com/gpumem.":                                           "3: 3 insufficient nvidia.com/gpumem",
	"0/1 nodes are unavailable: 1 hami-vgpuDeviceSharing error.":                          "1: 1 device",

	// Dynamic resource claims.
	three + "1 cannot allocate all claims, 1 resourceclaim not available on the node, 1 timed out trying to allocate devices. still not schedulable, " + victims: "3: 1 device, 1 device, 1 device",
	three + "request gpu: device class gpu.example.com does not exist. no new claims to deallocate, " + victims:                                                  "3: 0 device",
	three + "resourceclaim in use.": "3: 0 device",

	// Gangs and queues.
	three + "pre-filter pod w-1 cannot find enough sibling pods, current pods number: 2, minMember of group: 3. " + victims:         "3: 0 gang",
	"0/4 nodes are unavailable: 4 Insufficient cpu.":                                                                                "4: 4 insufficient cpu",
	"In hyperNode h1: all nodes are unavailable: 1 node(s) pod number exceeded, 3 node(s) resource fit failed.":                     "?: 1 insufficient, 3 insufficient",
	"pod group is not ready, 2 Pending, 2 minAvailable; Pending: 1 Schedulable, 1 Unschedulable":                                    "?: 0 gang",
	"Pod ml/w-0 can possibly be assigned to node-a, once minAvailable is satisfied":                                                 "?: 0 gang",
	"Pod ml/w-0 can possibly be assigned to node-a":                                                                                 "?: 0 gang",
	"1/0 tasks in gang unschedulable: pod group is not ready, 1 Pending":                                                            "?: 0 gang",
	"2/2 tasks in gang unschedulable: pod group is not ready. Origin reason is w-0: 0/4 nodes are unavailable: 4 Insufficient cpu.": "4: 0 gang, 4 insufficient cpu",
	"queue resource quota insufficient":                                                                                             "?: 0 quota",
	"queue resource quota insufficient: insufficient cpu, insufficient memory":                                                      "?: 0 quota cpu",
	"resource in cluster is overused":                                                                                               "?: 0 quota",
	flavors + "insufficient unused quota for nvidia.com/gpu in flavor a100, 4 more needed":                                          "?: 0 quota nvidia.com/gpu",
	flavors + "insufficient unused quota for cpu in flavor a, 1 more needed. Pending the preemption of 2 workload(s)":               "?: 0 quota cpu",
	flavors + "insufficient quota for nvidia.com/gpu in flavor a100, request > maximum capacity (8)":                                "?: 0 quota_exceeded nvidia.com/gpu",
	flavors + "resource nvidia.com/gpu unavailable in ClusterQueue":                                                                 "?: 0 quota_exceeded nvidia.com/gpu",
	flavors + `topology "t" allows to fit only 6 out of 8 pod(s)`:                                                                   "?: 0 topology",
}

func TestParse(t *testing.T) {
	for message, want := range messages {
		if got := brief(Table{}.Parse(message)); got != want {
			t.Errorf("%s\n got %s\nwant %s", message, got, want)
		}
	}
}

func TestTheSummaryLeadsWithTheShortage(t *testing.T) {
	got := Table{}.Parse("0/50 nodes are available: 2 Insufficient nvidia.com/gpu, 48 node(s) had untolerated taint(s).").Summary()
	if want := "None of the 50 nodes fits: not enough nvidia.com/gpu on 2 nodes, 48 nodes had untolerated taint(s)"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestFault(t *testing.T) {
	for message, want := range map[string]events.Fault{
		three + "request gpu: device class gpu.example.com does not exist.": events.FaultUser,
		flavors + "resource nvidia.com/gpu unavailable in ClusterQueue":     events.FaultUser,
		"no nodes available to schedule pods":                               events.FaultInfrastructure,
		three + "3 Insufficient cpu.":                                       events.FaultUnknown,
	} {
		if got := (Table{}).Parse(message).Fault(); got != want {
			t.Errorf("%s: %s", message, got)
		}
	}
}

func TestUsersPatternsComeFirst(t *testing.T) {
	table := Table(yamlfile.Must[Pattern](`[{code: insufficient, match: 'no free (\S+) volume'}]`))
	if got := brief(table.Parse(three + "3 no free scratch volume.")); got != "3: 3 insufficient scratch" {
		t.Errorf("got %s", got)
	}
}

func FuzzParse(f *testing.F) {
	for message := range messages {
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		m := Table{}.Parse(message)
		if len(m.Reasons) > maxReasons || m.Summary() == "" {
			t.Errorf("%d reasons, summary %q", len(m.Reasons), m.Summary())
		}
		for _, r := range m.Reasons {
			if r.Code == "" || r.Nodes < 0 || len(r.Text) > maxText || !utf8.ValidString(r.Text+r.Resource) {
				t.Errorf("%+v", r)
			}
		}
	})
}
