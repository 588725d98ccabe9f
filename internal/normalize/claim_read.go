package normalize

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/normalize/accelerator"
)

// ClaimKind is the kind by which Dynamic Resource Allocation (DRA) gives devices to pods.
// It is watched whenever the cluster has it.
var ClaimKind = schema.GroupKind{Group: resourcev1.GroupName, Kind: "ResourceClaim"}

// extendedResourceClaimAnnotation marks a claim that the scheduler made for a pod's extended resources.
const extendedResourceClaimAnnotation = "resource.kubernetes.io/extended-resource-claim"

func asClaim(object metav1.Object) (*unstructured.Unstructured, bool) {
	obj, ok := object.(*unstructured.Unstructured)
	return obj, ok && obj.GroupVersionKind().GroupKind() == ClaimKind
}

// readClaim returns a claim's devices of every driver, and the UIDs of the pods for which it is
// reserved. The fields that it reads are the same in the API's beta versions.
func readClaim(obj *unstructured.Unstructured) (devices []accelerator.Claimed, podUIDs []string) {
	fields, _ := obj.Object["status"].(map[string]any)
	var status resourcev1.ResourceClaimStatus
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
	if err != nil || status.Allocation == nil {
		return nil, nil
	}

	for _, consumer := range atMost(status.ReservedFor, resourcev1.ResourceClaimReservedForMaxSize) {
		if consumer.APIGroup == "" && consumer.Resource == "pods" {
			podUIDs = append(podUIDs, cleanName(string(consumer.UID)))
		}
	}
	_, forRequests := obj.GetAnnotations()[extendedResourceClaimAnnotation]
	return countDevices(atMost(status.Allocation.Devices.Results, maxItems), forRequests), podUIDs
}

// countDevices counts an allocation's devices by driver and MIG profile.
func countDevices(results []resourcev1.DeviceRequestAllocationResult, forRequests bool) []accelerator.Claimed {
	var devices []accelerator.Claimed
	counted := map[[3]string]bool{}
	for _, result := range results {
		// Admin access is for monitoring, and takes the device from nobody.
		id := [3]string{result.Driver, result.Pool, result.Device}
		if ptr.Deref(result.AdminAccess, false) || counted[id] {
			continue
		}
		counted[id] = true

		driver := cleanName(result.Driver)
		profile := cleanName(accelerator.MIGProfile(result.Device))
		index := slices.IndexFunc(devices, func(kind accelerator.Claimed) bool {
			return kind.Driver == driver && kind.Profile == profile
		})
		if index < 0 {
			index = len(devices)
			devices = append(devices, accelerator.Claimed{Driver: driver, Profile: profile, ForRequests: forRequests})
		}
		devices[index].Count++
	}
	return devices
}
