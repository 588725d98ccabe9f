package partial

import (
	"bytes"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// encode returns an object as the API server sends it in protobuf.
func encode(object runtime.Object) []byte { return wrap(object, marshal(object)) }

// marshal returns an object's own message, with no envelope.
func marshal(object runtime.Object) []byte {
	return must(object.(interface{ Marshal() ([]byte, error) }).Marshal())
}

// wrap puts a message into the envelope for an object's kind.
func wrap(object runtime.Object, message []byte) []byte {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	kind := must(kinds, err)[0]
	envelope := runtime.Unknown{
		TypeMeta: runtime.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind},
		Raw:      message,
	}
	return append(bytes.Clone(protobufPrefix), must(envelope.Marshal())...)
}

// withUnknownFields adds what a future Kubernetes might: fields of every wire type, with numbers that are not in use.
// It adds them at each depth that the mask looks into.
func withUnknownFields(mask fieldMask, message []byte) []byte {
	out := protowire.AppendTag(nil, 901, protowire.VarintType)
	out = protowire.AppendVarint(out, 1<<40)

	for len(message) > 0 {
		f := must(nextField(message))
		if inner := mask.lookup(f.number); inner != nil && len(inner.fields) > 0 {
			out = protowire.AppendTag(out, f.number, f.wireType)
			out = protowire.AppendBytes(out, withUnknownFields(*inner, f.content))
		} else {
			out = append(out, message[:f.size]...)
		}
		message = message[f.size:]
	}

	out = protowire.AppendFixed32(protowire.AppendTag(out, 902, protowire.Fixed32Type), 7)
	out = protowire.AppendFixed64(protowire.AppendTag(out, 903, protowire.Fixed64Type), 7)
	return protowire.AppendString(protowire.AppendTag(out, 904, protowire.BytesType), "\xff not a message")
}

// samplePod has a field whose length takes more than one byte (the image), and one that is not read (the environment).
func samplePod(name string) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{
				Name:  "main",
				Image: strings.Repeat("x", 300),
				Env:   []corev1.EnvVar{{Name: "TOKEN", Value: "secret"}},
			}},
		},
	}
}
