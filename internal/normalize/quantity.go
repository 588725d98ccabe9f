package normalize

// This file turns Kubernetes's quantities into numbers. A quantity can be of any size, such
// as 1e400. Its own methods then overflow, and its sums take time by the number of digits.

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// maxAmount stands for any greater amount. It is the greatest float64 that fits in an
	// int64, which is about 8Ei.
	maxAmount = 1<<63 - 1024
	// maxExactAmount is how far an amount's thousandths still fit in an int64.
	maxExactAmount = 1e15
)

// inBaseUnits converts quantities to cores, bytes and counts. It leaves out those that
// are not above zero, and returns nil if none is left.
func inBaseUnits(list corev1.ResourceList) map[string]float64 {
	if len(list) == 0 {
		return nil
	}
	var amounts map[string]float64
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := list[name]
		if quantity.Sign() <= 0 || len(amounts) == maxItems {
			continue
		}
		if amounts == nil {
			amounts = make(map[string]float64, min(len(list), maxItems))
		}
		if name == corev1.ResourceCPU {
			amounts["cpu"] = cores(quantity)
		} else {
			amounts[cleanName(string(name))] = wholeUnits(quantity)
		}
	}
	return amounts
}

// cores rounds a quantity of CPU up to a thousandth.
func cores(quantity resource.Quantity) float64 {
	const milliPerCore = 1000
	if amount, isExtreme := extremeAmount(quantity); isExtreme {
		return amount
	}
	return float64(quantity.MilliValue()) / milliPerCore
}

// wholeUnits rounds a quantity up to a whole number, from 0 to maxAmount.
func wholeUnits(quantity resource.Quantity) float64 {
	if amount, isExtreme := extremeAmount(quantity); isExtreme {
		return amount
	}
	return float64(quantity.Value())
}

// extremeAmount returns the amount to use for a quantity that is negative or huge, or that
// is zero with a huge exponent. It is quick whatever the quantity.
func extremeAmount(quantity resource.Quantity) (amount float64, isExtreme bool) {
	approximate := quantity.AsApproximateFloat64()
	switch {
	case approximate > maxExactAmount:
		return min(approximate, maxAmount), true
	case approximate >= 0:
		return 0, false
	default: // It is negative or NaN.
		return 0, true
	}
}

// withBoundedRequests returns a pod whose requests can be added up. That is nearly always
// the pod itself, and otherwise a copy.
func withBoundedRequests(obj *corev1.Pod) *corev1.Pod {
	anyExtreme := false
	eachRequestList(obj, func(list corev1.ResourceList) {
		for _, quantity := range list {
			if _, isExtreme := extremeAmount(quantity); isExtreme {
				anyExtreme = true
			}
		}
	})
	if !anyExtreme {
		return obj
	}

	bounded := obj.DeepCopy()
	eachRequestList(bounded, func(list corev1.ResourceList) {
		for name, quantity := range list {
			if amount, isExtreme := extremeAmount(quantity); isExtreme {
				list[name] = *resource.NewQuantity(int64(amount), resource.DecimalSI)
			}
		}
	})
	return bounded
}

// eachRequestList calls visit with each list that counts towards a pod's requests.
func eachRequestList(obj *corev1.Pod, visit func(corev1.ResourceList)) {
	visitRequests := func(resources *corev1.ResourceRequirements) {
		if resources != nil {
			visit(resources.Requests)
		}
	}

	visit(obj.Spec.Overhead)
	visitRequests(obj.Spec.Resources)
	for _, containers := range [][]corev1.Container{obj.Spec.InitContainers, obj.Spec.Containers} {
		for i := range containers {
			visitRequests(&containers[i].Resources)
		}
	}

	status := &obj.Status
	visit(status.AllocatedResources)
	visitRequests(status.Resources)
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range statuses {
			visit(statuses[i].AllocatedResources)
			visitRequests(statuses[i].Resources)
		}
	}
}
