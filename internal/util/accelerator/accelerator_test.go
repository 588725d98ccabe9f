package accelerator

import "testing"

func TestIs(t *testing.T) {
	accelerators := []string{
		"nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "amd.com/gpu", "google.com/tpu", "c600.graphcore.ai/ipu",
	}
	for _, resource := range accelerators {
		if !Is(resource) {
			t.Errorf("%s does not count as an accelerator", resource)
		}
	}

	others := []string{
		"cpu",
		"hugepages-2Mi",
		"vpc.amazonaws.com/pod-eni",
		"rdma/hca",
		"github.com/fuse",
		"nvidia.com/gpumem",
		"nvidia.com/gpucores",
		"aws.amazon.com/neuroncore",
	}
	for _, resource := range others {
		if Is(resource) {
			t.Errorf("%s counts as an accelerator", resource)
		}
	}
}
