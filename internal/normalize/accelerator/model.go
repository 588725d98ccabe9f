package accelerator

// This file finds an accelerator's product in its node's labels.

import (
	"regexp"
	"slices"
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

// sharingSuffix matches what NVIDIA adds to the name of a product that is shared or divided.
var sharingSuffix = regexp.MustCompile(`-MIG-.*|-SHARED$`)

// model returns the product behind a resource or a DRA driver, or "" if the node does not say.
func (e *Entry) model(name string, node Node) string {
	if len(node.Labels) == 0 {
		return node.HAMi.modelOf(name)
	}

	vendor := vendorOf(name)
	vendorLabels := []string{
		labelPrefix(name) + productSuffix,
		name + productNameSuffix,
		vendor + "/gpu" + productSuffix,
		vendor + "/gpu" + productNameSuffix,
		vendor + gaudiSuffix,
	}
	for _, key := range slices.Concat(e.ModelLabels, vendorLabels, cloudModelLabels) {
		if product := node.Labels[key]; product != "" {
			return sharingSuffix.ReplaceAllString(product, "")
		}
	}
	return node.HAMi.modelOf(name)
}

// vendorOf returns nvidia.com for both the resource nvidia.com/gpu and the driver gpu.nvidia.com.
func vendorOf(name string) string {
	if domain, _, isResource := strings.Cut(name, "/"); isResource {
		return domain
	}
	_, domain, _ := strings.Cut(name, ".")
	return domain
}
