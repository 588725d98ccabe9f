package partial

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
)

var podSieve = wanted[reflect.TypeFor[corev1.Pod]()]

// maxShapes bounds the sets of containers that a decoder remembers.
const maxShapes = 256

// pod decodes containers only once for all the pods, and all the versions of a
// pod, that have the same: their resources are the dearest part to decode.
func (d *Decoder) pod(into *corev1.Pod, message []byte) (err error) {
	if d.sifted, err = podContainers.sift(d.sifted[:0], message); err != nil {
		return err
	}
	shared := d.containers[string(d.sifted)]
	if shared == nil {
		var only corev1.Pod
		if err := only.Unmarshal(d.sifted); err != nil {
			return err
		}
		if shared = &only.Spec; len(d.containers)%maxShapes == 0 {
			d.containers = map[string]*corev1.PodSpec{}
		}
		d.containers[string(d.sifted)] = shared
	}
	into.Spec.Containers, into.Spec.InitContainers = shared.Containers, shared.InitContainers
	return d.through(podSieve, into, message)
}
