package partial

import (
	"bytes"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// magic starts an object in protobuf. A runtime.Unknown follows it.
var magic = []byte("k8s\x00")

// Decoder reads objects of built-in kinds. It is not safe for concurrent use.
type Decoder struct {
	// These describe the last object. The next is most often of the same kind.
	typeMeta []byte
	goType   reflect.Type

	sifted []byte
	// containers are the specs of recent pods, by their bytes.
	containers map[string]*corev1.PodSpec
}

// Decode keeps no reference to body, but its results share memory and must not
// be changed. JSON, which some proxies answer in, is decoded whole.
func (d *Decoder) Decode(body []byte) (runtime.Object, error) {
	envelope, isProtobuf := bytes.CutPrefix(body, magic)
	if !isProtobuf {
		return whole(body)
	}
	typeMeta, message, err := firstTwo(envelope)
	if err == nil && !bytes.Equal(typeMeta, d.typeMeta) {
		err = d.expect(typeMeta)
	}
	if err != nil {
		return nil, err
	}
	if wanted[d.goType] == nil {
		return whole(body)
	}
	object := reflect.New(d.goType).Interface().(decodable)
	return object, d.object(object, message)
}

// object decodes a message of one of the wanted kinds.
func (d *Decoder) object(into decodable, message []byte) error {
	if pod, ok := into.(*corev1.Pod); ok {
		return d.pod(pod, message)
	}
	return d.through(wanted[reflect.TypeOf(into).Elem()], into, message)
}

type decodable interface {
	runtime.Object
	Unmarshal([]byte) error
}

func (d *Decoder) through(s *sieve, into decodable, message []byte) (err error) {
	if d.sifted, err = s.sift(d.sifted[:0], message); err != nil {
		return err
	}
	return into.Unmarshal(d.sifted)
}

func (d *Decoder) expect(typeMeta []byte) error {
	apiVersion, kind, err := firstTwo(typeMeta)
	if err != nil {
		return err
	}
	d.typeMeta = bytes.Clone(typeMeta)
	d.goType = scheme.Scheme.AllKnownTypes()[schema.FromAPIVersionAndKind(string(apiVersion), string(kind))]
	return nil
}

func whole(body []byte) (runtime.Object, error) {
	return runtime.Decode(scheme.Codecs.UniversalDeserializer(), body)
}
