package accelerator

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

type (
	amounts  = map[string]float64
	labels   = map[string]string
	capacity = map[string]int
)

const (
	gpu      = "nvidia.com/gpu"
	product  = "nvidia.com/gpu.product"
	replicas = "nvidia.com/gpu.replicas"

	neuron     = "aws.amazon.com/neuron"
	neuronCore = "aws.amazon.com/neuroncore"
)

var (
	timeSliced = Node{Labels: labels{product: "Tesla-T4-SHARED", replicas: "4"}, Capacity: capacity{gpu: 8}}
	trainium   = Node{Capacity: capacity{neuron: 16, "aws.amazon.com/neurondevice": 16, neuronCore: 32}}

	koordinator = Node{
		Labels: labels{product: "NVIDIA-H20"},
		Capacity: capacity{
			gpu:                               8,
			"koordinator.sh/gpu":              800,
			"koordinator.sh/gpu-core":         800,
			"koordinator.sh/gpu-memory-ratio": 800,
			"koordinator.sh/gpu.shared":       800,
		},
	}
)

func want(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func TestAPodHoldsItsShareOfPhysicalDevices(t *testing.T) {
	tests := []struct {
		name     string
		requests amounts
		node     Node
		// want is the devices and the model.
		want string
	}{
		{"whole GPUs", amounts{gpu: 8, "cpu": 4, "rdma/hca": 1}, Node{Labels: labels{product: "H100"}}, "8 H100"},
		{"no node", amounts{gpu: 2}, Node{}, "2"},
		{"a replica", amounts{gpu: 1}, timeSliced, "0.25 Tesla-T4"},
		{"renamed replicas", amounts{gpu + ".shared": 2}, timeSliced, "0.5 Tesla-T4"},
		{"a replica with no node", amounts{gpu + ".shared": 1}, Node{}, "1"},
		{
			"a whole GPU beside shared ones", amounts{gpu: 1},
			Node{Labels: labels{replicas: "4"}, Capacity: capacity{gpu: 1, gpu + ".shared": 4}}, "1",
		},
		{"a label that is no number", amounts{gpu: 1}, Node{Labels: labels{replicas: "-3x"}}, "1"},
		{
			"time-sharing on GKE", amounts{gpu: 1},
			Node{Labels: labels{
				"cloud.google.com/gke-accelerator":                "nvidia-l4",
				"cloud.google.com/gke-max-shared-clients-per-gpu": "2",
			}},
			"0.5 nvidia-l4",
		},

		{"a MIG slice", amounts{"nvidia.com/mig-1g.10gb": 1}, Node{}, "0.142857"},
		{
			"MIG slices of a known product", amounts{"nvidia.com/mig-3g.40gb": 2},
			Node{Labels: labels{"nvidia.com/mig-3g.40gb.product": "A100-80GB-MIG-3g.40gb"}}, "0.857143 A100-80GB",
		},
		{"a MIG compute instance", amounts{"nvidia.com/mig-1c.3g.20gb": 1}, Node{}, "0.142857"},
		{"an A30 has four slices", amounts{"nvidia.com/mig-2g.12gb": 1}, Node{}, "0.5"},
		{
			"so has an RTX PRO 6000", amounts{"nvidia.com/mig-1g.24gb": 1},
			Node{Labels: labels{product: "RTX-PRO-6000"}}, "0.25 RTX-PRO-6000",
		},
		{
			"time-sliced MIG under the plain name", amounts{gpu: 7},
			Node{Labels: labels{product: "A100-MIG-1g.5gb-SHARED", replicas: "2"}}, "0.5 A100",
		},
		{"MIG on GKE", amounts{gpu: 1}, Node{Labels: labels{gkePartitionLabel: "2g.10gb"}}, "0.285714"},

		{"HAMi", amounts{gpu: 2, "nvidia.com/gpucores": 30, "nvidia.com/gpumem": 3000}, Node{}, "0.6"},
		{"HAMi with no limit on compute", amounts{gpu: 1, "nvidia.com/gpumem": 3000}, Node{}, "1"},
		{"more than all of a GPU", amounts{gpu: 1, "nvidia.com/gpucores": 250}, Node{}, "1"},
		{"Volcano", amounts{"volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-cores": 25}, Node{}, "0.25"},
		{"Koordinator", amounts{"koordinator.sh/gpu": 50}, koordinator, "0.5 NVIDIA-H20"},
		{
			"Koordinator's compute and not its memory",
			amounts{
				"koordinator.sh/gpu-core": 30, "koordinator.sh/gpu-memory-ratio": 60, "koordinator.sh/gpu.shared": 1,
			},
			Node{}, "0.3",
		},
		{"Koordinator's memory alone", amounts{"koordinator.sh/gpu-memory-ratio": 200}, Node{}, "2"},
		{"Koordinator with MetaX", amounts{"koordinator.sh/gpu-core": 10, "metax-tech.com/sgpu": 1}, Node{}, "0.1"},

		{"Neuron devices", amounts{neuron: 2}, trainium, "2"},
		{"their older name", amounts{"aws.amazon.com/neurondevice": 2}, trainium, "2"},
		{"Neuron cores", amounts{neuronCore: 3}, trainium, "1.5"},
		{"Neuron cores with no node", amounts{neuronCore: 3}, Node{}, "3"},
		{"IPUs", amounts{"c600.graphcore.ai/ipu": 4}, Node{}, "4"},
		{
			"AMD's partitions", amounts{"amd.com/cpx_nps4": 2},
			Node{Labels: labels{"amd.com/gpu.product-name": "MI300X"}}, "0.25 MI300X",
		},
	}
	for _, test := range tests {
		held := Table{}.HeldBy(test.requests, nil, test.node)
		if len(held) != 1 {
			t.Errorf("%s: got %v, want one kind", test.name, held)
			continue
		}
		want(t, test.name, strings.TrimSpace(fmt.Sprint(held[0].Devices, " ", held[0].Model)), test.want)
	}
}

func TestTheBuiltInTableTellsAcceleratorsFromOtherDevices(t *testing.T) {
	for resource := range strings.FieldsSeq(`
		amd.com/gpu google.com/tpu cloud-tpus.google.com/v3 habana.ai/gaudi gpu.intel.com/i915 gpu.intel.com/xe
		huawei.com/Ascend910 cambricon.com/mlu cambricon.com/mlu370 hygon.com/dcu iluvatar.ai/gpu mthreads.com/vgpu
		metax-tech.com/gpu enflame.com/gcu kunlunxin.com/xpu birentech.com/gpu furiosa.ai/rngd rebellions.ai/ATOM
		qualcomm.com/qaic tenstorrent.com/wormhole ibm.com/spyre_pf xilinx.com/fpga-xilinx_u250 nvidia.com/a100
		nvidia.com/GA102GL_A10 nvidia.com/NVIDIA_A10-12Q alibabacloud.com/gpu`) {
		want(t, resource, Table{}.HeldBy(amounts{resource: 2}, nil, Node{}), "[{"+resource+" 2 }]")
	}

	for resource := range strings.FieldsSeq(`
		cpu hugepages-2Mi sgx.intel.com/epc sgx.intel.com/enclave sgx.intel.com/provision qat.intel.com/cy
		vpc.amazonaws.com/efa vpc.amazonaws.com/pod-eni rdma/hca nvidia.com/hostdev nvidia.com/mlnxnics
		github.com/fuse devices.kubevirt.io/kvm kubernetes.io/batch-cpu nvidia.com/gpumem nvidia.com/gpucores
		nvidia.com/priority koordinator.sh/gpu-memory huawei.com/Ascend910B-memory gpu.intel.com/i915_monitoring`) {
		if table := (Table{}); table.Counts(resource) || table.IsUnknown(resource) {
			t.Errorf("%s counts, or is unknown", resource)
		}
	}

	if table := (Table{}); table.Counts("example.com/licence") || !table.IsUnknown("example.com/licence") {
		t.Error("a resource that no entry names counts, or is known")
	}
}

func TestANodeOffersEachDeviceOnce(t *testing.T) {
	hami := func(annotation string, units int) Node {
		return Node{HAMi: ReadHAMi(labels{hamiAnnotation: annotation}), Capacity: capacity{gpu: units}}
	}
	const hamiJSON = `[{"count":10,"type":"NVIDIA-Tesla T4"},{"count":10,"type":"NVIDIA-Tesla T4"}]`

	tests := []struct {
		name string
		node Node
		want string
	}{
		{"time-slicing", timeSliced, "[{nvidia.com/gpu 8 2 Tesla-T4}]"},
		{"Neuron", trainium, "[{aws.amazon.com/neuron 16 16 }]"},
		{"Koordinator", koordinator, "[{nvidia.com/gpu 8 8 NVIDIA-H20}]"},
		{"MIG", Node{Capacity: capacity{"nvidia.com/mig-1g.10gb": 49}}, "[{nvidia.com/mig-1g.10gb 49 7 }]"},
		{"HAMi", hami(hamiJSON, 20), "[{nvidia.com/gpu 20 2 Tesla-T4}]"},
		{"old HAMi", hami("GPU-1,10,32768,100,NVIDIA-Tesla V100,0,true:", 10), "[{nvidia.com/gpu 10 1 Tesla-V100}]"},
		{"HAMi has been removed", hami(hamiJSON, 2), "[{nvidia.com/gpu 2 2 Tesla-T4}]"},
		{"an annotation that is cut off", hami(hamiJSON[:20], 20), "[{nvidia.com/gpu 20 20 }]"},
		{
			"Volcano", Node{Capacity: capacity{"volcano.sh/vgpu-number": 20, "volcano.sh/vgpu-cores": 200}},
			"[{volcano.sh/vgpu-number 20 2 }]",
		},
	}
	for _, test := range tests {
		allocatable := amounts{}
		for resource, units := range test.node.Capacity {
			allocatable[resource] = float64(units)
		}
		want(t, test.name, Table{}.OfferedBy(test.node, allocatable), test.want)
	}
}

func TestAUsersEntriesComeBeforeTheBuiltInOnes(t *testing.T) {
	table := Table(yamlfile.Must[Entry](`
- {resources: [Example.com/accel-*], replicasLabel: example.com/ways, modelLabels: [example.com/chip]}
- {drivers: [accel.example.com], unitsPerDevice: 2}
- {resources: [xilinx.com/*], ignore: true}
`))
	node := Node{Labels: labels{"example.com/ways": "5", "example.com/chip": "X1"}}

	want(t, "a resource", table.HeldBy(amounts{"example.com/accel-2": 1}, nil, node), "[{example.com/accel-2 0.2 X1}]")
	claims := []Claimed{{Driver: "accel.example.com", Count: 3}}
	want(t, "a driver", table.HeldBy(nil, claims, node), "[{accel.example.com 1.5 }]")
	want(t, "an ignored one", table.HeldBy(amounts{"xilinx.com/u250": 1}, nil, node), "[{xilinx.com/u250 0 }]")
	want(t, "its labels", table.ReadsLabel("example.com/ways") && table.ReadsLabel("example.com/chip"), "true")
}

func TestABadEntryIsRefusedWithItsLine(t *testing.T) {
	for entry, reason := range map[string]string{
		"{ignore: true}":                                             "needs resources or drivers",
		"{resources: [gpu]}":                                         "write it with its domain",
		"{resource: [a.io/b]}":                                       "resources",
		"{drivers: [a.io/b]}":                                        "not a DRA driver",
		"{resources: ['a.io/[b']}":                                   "not a pattern",
		"{resources: [a.io/b], unitsPerDevice: -1}":                  "from 0.001 up",
		"{resources: [a.io/b], unitsPerDevice: .nan}":                "from 0.001 up",
		"{resources: [a.io/b], unitsPerDevice: 0.000000001}":         "from 0.001 up",
		"{resources: [a.io/b], unitsPerDevice: 2, replicasLabel: c}": "not both",
		"{resources: [a.io/b], countLabel: c}":                       "needs drivers",
	} {
		_, err := yamlfile.Parse[Entry]("- resources: [a.io/ok]\n- " + entry)
		if err == nil || !strings.Contains(err.Error(), reason) || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s gives %v, want line 2 and %q", entry, err, reason)
		}
	}
}
