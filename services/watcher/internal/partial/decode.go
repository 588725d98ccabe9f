package partial

import (
	"bytes"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/services/watcher/internal/kubeapi"
)

// protobufPrefix starts every object that the API server sends as protobuf. An envelope follows it, a runtime.Unknown,
// whose field 1 is the object's TypeMeta and whose field 2 is the object's own message.
var protobufPrefix = []byte("k8s\x00")

// maxCachedSpecs bounds the sets of containers that a decoder remembers.
const maxCachedSpecs = 256

// Decoder decodes objects of built-in kinds. The zero value is ready to use. It is not safe for concurrent use.
type Decoder struct {
	// typeMeta is the encoded apiVersion and kind of the last object, and goType its type in Go, or nil if it has
	// none. The next object is nearly always of the same kind.
	typeMeta []byte
	goType   reflect.Type

	// filtered is a buffer for the filtered message.
	filtered []byte
	// specCache has the containers of recent pods. Its keys are those pods filtered by podContainersMask.
	specCache map[string]*corev1.PodSpec
}

// unmarshaler is a type with one of Kubernetes' generated protobuf decoders.
type unmarshaler interface {
	Unmarshal(message []byte) error
}

// Decode decodes one object. It keeps no reference to body, but the objects that it returns share memory with each
// other, and must not be changed. JSON, which some proxies answer in, is decoded in full.
func (d *Decoder) Decode(body []byte) (runtime.Object, error) {
	envelope, isProtobuf := bytes.CutPrefix(body, protobufPrefix)
	if !isProtobuf {
		return decodeAll(body)
	}
	typeMeta, message, err := firstTwoFields(envelope)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(typeMeta, d.typeMeta) {
		if err := d.setType(typeMeta); err != nil {
			return nil, err
		}
	}
	if masks[d.goType] == nil {
		return decodeAll(body)
	}

	object := reflect.New(d.goType).Interface()
	return object.(runtime.Object), d.decodeMessage(object.(unmarshaler), message)
}

// decodeAll decodes every field, with client-go's own decoder.
func decodeAll(body []byte) (runtime.Object, error) {
	return runtime.Decode(kubeapi.Codecs.UniversalDeserializer(), body)
}

// setType looks up the Go type for an encoded TypeMeta.
func (d *Decoder) setType(typeMeta []byte) error {
	apiVersion, kind, err := firstTwoFields(typeMeta)
	if err != nil {
		return err
	}
	d.typeMeta = bytes.Clone(typeMeta)
	d.goType = kubeapi.Scheme.AllKnownTypes()[schema.FromAPIVersionAndKind(string(apiVersion), string(kind))]
	return nil
}

// decodeMessage decodes an object's own message, with no envelope. The object's type must have a mask.
func (d *Decoder) decodeMessage(into unmarshaler, message []byte) error {
	if pod, ok := into.(*corev1.Pod); ok {
		return d.decodePod(pod, message)
	}
	return d.decodeMasked(into, masks[reflect.TypeOf(into).Elem()], message)
}

func (d *Decoder) decodeMasked(into unmarshaler, mask *fieldMask, message []byte) error {
	if err := d.filter(mask, message); err != nil {
		return err
	}
	return into.Unmarshal(d.filtered)
}

// filter leaves the kept fields of a message in d.filtered.
func (d *Decoder) filter(mask *fieldMask, message []byte) error {
	var err error
	d.filtered, err = mask.filter(d.filtered[:0], message)
	return err
}

// decodePod decodes a pod in two parts. Its containers' resources are the most costly part to decode, and they are the
// same for all the pods of a job and all the versions of a pod. So the containers are decoded once, and then shared.
// The resources in its status are as costly, and are decoded only while they differ from the spec's.
func (d *Decoder) decodePod(into *corev1.Pod, message []byte) error {
	shared, err := d.sharedContainers(message)
	if err != nil {
		return err
	}
	if err := d.decodeMasked(into, podMask, message); err != nil {
		return err
	}
	if normalize.IsBeingResized(into) {
		*into = corev1.Pod{}
		if err := d.decodeMasked(into, resizedPodMask, message); err != nil {
			return err
		}
	}
	into.Spec.Containers = shared.Containers
	into.Spec.InitContainers = shared.InitContainers
	return nil
}

// sharedContainers returns a spec that has only a pod's containers, from the cache if it can.
func (d *Decoder) sharedContainers(podMessage []byte) (*corev1.PodSpec, error) {
	if err := d.filter(podContainersMask, podMessage); err != nil {
		return nil, err
	}
	if spec := d.specCache[string(d.filtered)]; spec != nil {
		return spec, nil
	}

	var pod corev1.Pod
	if err := pod.Unmarshal(d.filtered); err != nil {
		return nil, err
	}
	// A full cache is simply dropped. The pods that are still changing refill it at once.
	if d.specCache == nil || len(d.specCache) >= maxCachedSpecs {
		d.specCache = map[string]*corev1.PodSpec{}
	}
	d.specCache[string(d.filtered)] = &pod.Spec
	return &pod.Spec, nil
}
