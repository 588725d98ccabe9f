package accelerator

// This file finds an accelerator's product in its node's labels.

import (
	"cmp"
	"strings"
)

// Vendors' labels end in these, as nvidia.com/gpu.product and amd.com/gpu.product-name do.
const (
	productSuffix     = ".product"
	productNameSuffix = ".product-name"
	gaudiSuffix       = "/product.name"
)

// cloudModelLabels name the product on a cloud's or a scheduler's nodes, whoever its vendor is.
var cloudModelLabels = []string{
	"cloud.google.com/gke-accelerator",
	"cloud.google.com/gke-tpu-accelerator",
	"k8s.amazonaws.com/accelerator",
	"karpenter.k8s.aws/instance-gpu-name",
	"eks.amazonaws.com/instance-gpu-name",
	"karpenter.azure.com/sku-gpu-name",
	"aliyun.accelerator/nvidia_name",
	"node.koordinator.sh/gpu-model",
	"gpu.nvidia.com/class",
	"accelerator",
}

// withoutSharing removes what NVIDIA adds to the name of a product that is divided or shared.
func withoutSharing(product string) string {
	whole, _, _ := strings.Cut(product, "-MIG-")
	return strings.TrimSuffix(whole, "-SHARED")
}

// model returns the product behind a resource or a DRA driver, or "" if the node does not say.
func (e *Entry) model(name string, node Node) string {
	vendor := vendorOf(name)
	vendorLabels := []string{
		labelPrefix(name) + productSuffix,
		name + productNameSuffix,
		vendor + "/gpu" + productSuffix,
		vendor + "/gpu" + productNameSuffix,
		vendor + gaudiSuffix,
	}
	product := cmp.Or(node.firstLabel(e.ModelLabels), node.firstLabel(vendorLabels), node.firstLabel(cloudModelLabels))
	return cmp.Or(withoutSharing(product), node.HAMi.modelOf(name))
}

func (n Node) firstLabel(keys []string) string {
	for _, key := range keys {
		if value := n.Labels[key]; value != "" {
			return value
		}
	}
	return ""
}

// vendorOf returns nvidia.com for both the resource nvidia.com/gpu and the driver gpu.nvidia.com.
func vendorOf(name string) string {
	if domain, _, isResource := strings.Cut(name, "/"); isResource {
		return domain
	}
	_, domain, _ := strings.Cut(name, ".")
	return domain
}
