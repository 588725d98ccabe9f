package scheduling

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/pkg/events"
)

// Parts that many messages share.
const (
	threeNodes  = "0/3 nodes are available: "
	noVictims   = "preemption: 0/3 nodes are available: 3 No preemption victims found for incoming pod."
	kueuePrefix = "couldn't assign flavors to pod set main: "
)

// outline writes a parsed message as "TOTAL: NODES CODE RESOURCE, ...". An unknown
// total is "?".
func outline(parsed Message) string {
	total := "?"
	if parsed.TotalNodes != nil {
		total = fmt.Sprint(*parsed.TotalNodes)
	}

	var reasons []string
	for _, reason := range parsed.Reasons {
		words := fmt.Sprintf("%d %s %s", reason.Nodes, reason.Code, reason.Resource)
		reasons = append(reasons, strings.TrimSpace(words))
	}
	return total + ": " + strings.Join(reasons, ", ")
}

func TestParse(t *testing.T) {
	for _, test := range parseTests {
		if got := outline(Table{}.Parse(test.message)); got != test.want {
			t.Errorf("%s\n got %s\nwant %s", test.message, got, test.want)
		}
	}
}

func TestSummaryPutsTheShortageFirst(t *testing.T) {
	const (
		message = "0/50 nodes are available: 2 Insufficient nvidia.com/gpu, 48 node(s) had untolerated taint(s)."
		want    = "None of the 50 nodes fits: not enough nvidia.com/gpu on 2 nodes, 48 nodes had untolerated taint(s)"
	)
	got := Table{}.Parse(message).Summary()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFault(t *testing.T) {
	tests := []struct {
		message string
		want    events.Fault
	}{
		{message: threeNodes + "request gpu: device class gpu.example.com does not exist.", want: events.FaultUser},
		{message: kueuePrefix + "resource nvidia.com/gpu unavailable in ClusterQueue", want: events.FaultUser},
		{message: "no nodes available to schedule pods", want: events.FaultInfrastructure},
		{message: threeNodes + "3 Insufficient cpu.", want: events.FaultUnknown},
	}
	for _, test := range tests {
		got := Table{}.Parse(test.message).Fault()
		if got != test.want {
			t.Errorf("%s: got %s, want %s", test.message, got, test.want)
		}
	}
}

func TestUserPatternsAreTriedFirst(t *testing.T) {
	table := Table(yamlfile.Must[Pattern](`[{code: insufficient, match: 'no free (\S+) volume'}]`))

	// The built-in patterns would give "storage".
	got := outline(table.Parse(threeNodes + "3 no free scratch volume."))
	if want := "3: 3 insufficient scratch"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, test := range parseTests {
		f.Add(test.message)
	}
	f.Fuzz(func(t *testing.T, message string) {
		parsed := Table{}.Parse(message)
		if len(parsed.Reasons) > maxReasons {
			t.Errorf("got %d reasons, want at most %d", len(parsed.Reasons), maxReasons)
		}
		if parsed.Summary() == "" {
			t.Error("the summary is empty")
		}

		for _, reason := range parsed.Reasons {
			if reason.Code == "" || reason.Nodes < 0 {
				t.Errorf("bad code or node count: %+v", reason)
			}
			if len(reason.Text) > maxTextBytes || !utf8.ValidString(reason.Text+reason.Resource) {
				t.Errorf("the text is too long, or is not UTF-8: %+v", reason)
			}
		}
	})
}

// parseTests are schedulers' messages, each with the outline that it should parse to.
var parseTests = []struct {
	message string
	want    string
}{
	// The default scheduler's header and remarks, from Kubernetes 1.20 to 1.34.
	{
		message: threeNodes + "1 node(s) had taint {node-role.kubernetes.io/master: }, " +
			"that the pod didn't tolerate, 2 Insufficient cpu.",
		want: "3: 1 taint, 2 insufficient cpu",
	},
	{
		message: threeNodes + "1 node(s) had untolerated taint {dedicated: gpu}, 2 Insufficient nvidia.com/gpu. " +
			noVictims,
		want: "3: 1 taint, 2 insufficient nvidia.com/gpu",
	},
	{
		message: threeNodes + "3 Insufficient memory. " + noVictims + ".",
		want:    "3: 3 insufficient memory",
	},
	{
		message: threeNodes + "3 Insufficient nvidia.com/gpu. no new claims to deallocate, " + noVictims,
		want:    "3: 3 insufficient nvidia.com/gpu",
	},
	{
		message: threeNodes + "3 Insufficient cpu. still not schedulable, " + noVictims,
		want:    "3: 3 insufficient cpu",
	},
	{
		message: threeNodes + "3 Insufficient cpu. preemption: not eligible due to preemptionPolicy=Never.",
		want:    "3: 3 insufficient cpu",
	},
	{
		message: "0/12 nodes are available: 10 Insufficient cpu, " +
			"2 node(s) had untolerated taint(s), 9 Too many pods.",
		want: "12: 10 insufficient cpu, 2 taint, 9 insufficient pods",
	},
	{
		message: threeNodes + "1 node(s) had untolerated taint {volume-affinity: claim}.",
		want:    "3: 1 taint",
	},

	// The default scheduler's other reasons.
	{
		message: threeNodes + "1 node(s) were unschedulable, 2 node(s) didn't match Pod's node affinity.",
		want:    "3: 1 cordoned, 2 node_affinity",
	},
	{
		message: threeNodes + "1 node(s) didn't match Pod's node affinity/selector, " +
			"2 node(s) didn't satisfy plugin(s) [NodeAffinity].",
		want: "3: 1 node_affinity, 2 node_affinity",
	},
	{
		message: threeNodes + "1 node(s) didn't match pod affinity rules, " +
			"1 node(s) didn't match pod anti-affinity rules, " +
			"1 node(s) didn't satisfy existing pods anti-affinity rules.",
		want: "3: 1 pod_affinity, 1 pod_affinity, 1 pod_affinity",
	},
	{
		message: threeNodes + "1 node(s) didn't match pod topology spread constraints, " +
			"2 node(s) didn't have free ports for the requested pod ports.",
		want: "3: 1 topology, 2 ports",
	},

	// Volumes. Some of these reasons have no node count.
	{
		message: threeNodes + "3 pod has unbound immediate PersistentVolumeClaims.",
		want:    "3: 3 storage",
	},
	{
		message: threeNodes + "pod has unbound immediate PersistentVolumeClaims. " + noVictims,
		want:    "3: 0 storage",
	},
	{
		message: threeNodes + `persistentvolumeclaim "data" is being deleted. ` + noVictims,
		want:    "3: 0 storage",
	},
	{
		message: threeNodes + `persistentvolumeclaim "data" bound to non-existent persistentvolume "pv-1".`,
		want:    "3: 0 storage",
	},
	{
		message: threeNodes + `waiting for ephemeral volume controller to create the persistentvolumeclaim "data".`,
		want:    "3: 0 storage",
	},
	{
		message: `persistentvolumeclaim "data" not found`,
		want:    "?: 0 storage",
	},
	{
		message: threeNodes + "1 node(s) had volume node affinity conflict, " +
			"2 node(s) didn't match PersistentVolume's node affinity.",
		want: "3: 1 storage, 2 storage",
	},
	{
		message: threeNodes + "1 node(s) didn't find available persistent volumes to bind, " +
			"1 node(s) exceed max volume count, 1 node(s) had no available volume zone, " +
			"1 node(s) did not have enough free storage.",
		want: "3: 1 storage, 1 storage, 1 storage, 1 storage",
	},

	// Messages with no list of nodes, and messages that were cut short.
	{
		message: "no nodes available to schedule pods",
		want:    "0: 0 no_nodes",
	},
	{
		message: "skip schedule deleting pod: ml/w-0",
		want:    "?: ",
	},
	{
		message: `running PreBind plugin "VolumeBinding": binding timed out`,
		want:    "?: 0 scheduler_error",
	},
	{
		message: "0/1 nodes are available: rejected at Permit.",
		want:    "1: 0 other",
	},
	{
		message: threeNodes + "1 Insufficient cpu, 2 Insufficient nvidia.c ...",
		want:    "3: 1 insufficient cpu, 0 other",
	},
	{
		message: threeNodes + "3 Insufficient cpu. preemption: 0/3 nod ...",
		want:    "3: 3 insufficient cpu",
	},

	// Extenders and vGPUs.
	{
		message: threeNodes + "1 Insufficient GPU Memory in one device, 2 Insufficient aliyun.com/gpu-mem.",
		want:    "3: 1 insufficient, 2 insufficient aliyun.com/gpu-mem",
	},
	{
		message: `Post "http://127.0.0.1:32766/filter": connection refused`,
		want:    "?: 0 other",
	},
	{
		message: threeNodes + "1 NodeUnfitPod, 2 node unregistered.",
		want:    "3: 1 device, 2 device",
	},
	{
		message: "no available node, 3 nodes do not meet",
		want:    "?: 0 other",
	},
	{
		message: "2 nodes CardInsufficientMemory(node-a,node-b)",
		want:    "?: 2 insufficient",
	},
	{
		message: "1 nodes CardTypeMismatch(node-a)",
		want:    "?: 1 device",
	},
	{
		message: threeNodes + "3 Insufficient nvidia.com/gpumem.",
		want:    "3: 3 insufficient nvidia.com/gpumem",
	},
	{
		message: "0/1 nodes are unavailable: 1 hami-vgpuDeviceSharing error.",
		want:    "1: 1 device",
	},

	// Dynamic resource claims.
	{
		message: threeNodes + "1 cannot allocate all claims, 1 resourceclaim not available on the node, " +
			"1 timed out trying to allocate devices. still not schedulable, " + noVictims,
		want: "3: 1 device, 1 device, 1 device",
	},
	{
		message: threeNodes + "request gpu: device class gpu.example.com does not exist. " +
			"no new claims to deallocate, " + noVictims,
		want: "3: 0 device",
	},
	{
		message: threeNodes + "resourceclaim in use.",
		want:    "3: 0 device",
	},

	// Gangs and queues.
	{
		message: threeNodes + "pre-filter pod w-1 cannot find enough sibling pods, current pods number: 2, " +
			"minMember of group: 3. " + noVictims,
		want: "3: 0 gang",
	},
	{
		message: "0/4 nodes are unavailable: 4 Insufficient cpu.",
		want:    "4: 4 insufficient cpu",
	},
	{
		message: "In hyperNode h1: all nodes are unavailable: 1 node(s) pod number exceeded, " +
			"3 node(s) resource fit failed.",
		want: "?: 1 insufficient, 3 insufficient",
	},
	{
		message: "pod group is not ready, 2 Pending, 2 minAvailable; Pending: 1 Schedulable, " + "1 Unschedulable",
		want:    "?: 0 gang",
	},
	{
		message: "Pod ml/w-0 can possibly be assigned to node-a, once minAvailable is satisfied",
		want:    "?: 0 gang",
	},
	{
		message: "Pod ml/w-0 can possibly be assigned to node-a",
		want:    "?: 0 gang",
	},
	{
		message: "1/0 tasks in gang unschedulable: pod group is not ready, 1 Pending",
		want:    "?: 0 gang",
	},
	{
		message: "2/2 tasks in gang unschedulable: pod group is not ready. " +
			"Origin reason is w-0: 0/4 nodes are unavailable: 4 Insufficient cpu.",
		want: "4: 0 gang, 4 insufficient cpu",
	},
	{
		message: "queue resource quota insufficient",
		want:    "?: 0 quota",
	},
	{
		message: "queue resource quota insufficient: insufficient cpu, insufficient memory",
		want:    "?: 0 quota cpu",
	},
	{
		message: "resource in cluster is overused",
		want:    "?: 0 quota",
	},
	{
		message: kueuePrefix + "insufficient unused quota for nvidia.com/gpu in flavor a100, 4 more needed",
		want:    "?: 0 quota nvidia.com/gpu",
	},
	{
		message: kueuePrefix + "insufficient unused quota for cpu in flavor a, 1 more needed. " +
			"Pending the preemption of 2 workload(s)",
		want: "?: 0 quota cpu",
	},
	{
		message: kueuePrefix +
			"insufficient quota for nvidia.com/gpu in flavor a100, request > maximum capacity (8)",
		want: "?: 0 quota_exceeded nvidia.com/gpu",
	},
	{
		message: kueuePrefix + "resource nvidia.com/gpu unavailable in ClusterQueue",
		want:    "?: 0 quota_exceeded nvidia.com/gpu",
	},
	{
		message: kueuePrefix + `topology "t" allows to fit only 6 out of 8 pod(s)`,
		want:    "?: 0 topology",
	},

	// KAI.
	{
		message: "PodSchedulingErrors: Resources were found for 3 pods while 8 are required for gang scheduling. " +
			"Additional pods cannot be scheduled due to: no nodes with enough resources were found: " +
			"2 node(s) didn't have enough resources: GPUs. \n3 node(s) didn't match Pod's node affinity/selector. ",
		want: "?: 0 gang, 2 insufficient, 3 node_affinity",
	},
	{
		message: "Node-Pool 'a100': no nodes with enough resources were found: " +
			"4 node(s) didn't have enough resources: amd.com/gpu.",
		want: "?: 4 insufficient amd.com/gpu",
	},
	{message: "no nodes with enough resources were found.", want: "?: 0 insufficient"},
	{message: "OverLimit: team-a quota has reached the allowable limit of GPUs. Limit is 8 GPUs", want: "?: 0 quota"},
	{message: "NonPreemptibleOverQuota: Non-preemptible workload is over quota.", want: "?: 0 quota"},

	// YuniKorn and Koordinator.
	{message: "Request 'a' exceeds the available user quota (requested map[vcore:1])", want: "?: 0 quota"},
	{message: threeNodes + "Insufficient quotas, quotaName: team-a, runtime: cpu:4.", want: "3: 0 quota"},
}
