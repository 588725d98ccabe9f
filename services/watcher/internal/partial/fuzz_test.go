package partial

import (
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

// FuzzPodMessage gives any bytes to the decoders, as the message of a pod and of a list. They must not crash. If
// Kubernetes' own decoder reads a pod from the bytes, we must read that pod as it does, both alone and in a list.
func FuzzPodMessage(f *testing.F) {
	f.Add(marshal(samplePod("a")))
	f.Add(withUnknownFields(*podMask, marshal(samplePod("a"))))
	f.Add(marshal(samplePage()))

	f.Fuzz(func(t *testing.T, message []byte) {
		_, _ = new(Decoder).Decode(wrap(&corev1.Pod{}, message))
		_, _ = ReadList(bytes.NewReader(wrap(&corev1.PodList{}, message)), 1)

		var whole corev1.Pod
		if err := whole.Unmarshal(message); err != nil {
			return
		}
		object, err := new(Decoder).Decode(encode(&whole))
		if err != nil {
			t.Fatalf("a pod is refused: %v", err)
		}
		got := object.(*corev1.Pod)
		if diff := cmp.Diff(outlineOf(&whole), outlineOf(got)); diff != "" {
			t.Errorf("the pod differs from what Kubernetes' decoder reads:\n%s", diff)
		}

		list, err := ReadList(bytes.NewReader(encode(&corev1.PodList{Items: []corev1.Pod{whole}})), 1)
		if err != nil {
			t.Fatalf("a list is refused: %v", err)
		}
		if item := &list.(*corev1.PodList).Items[0]; !bytes.Equal(marshal(item), marshal(got)) {
			t.Errorf("a list gives %v, but a watch gives %v", item, got)
		}
	})
}

// outlineOf returns some fields from each depth of a pod, all of which the watcher reads.
func outlineOf(pod *corev1.Pod) []any {
	outline := []any{pod.Name, pod.UID, pod.Labels, pod.Spec.NodeName, pod.Status.Phase}
	for _, container := range pod.Spec.Containers {
		outline = append(outline, container.Name, container.Image)
	}
	for _, status := range pod.Status.ContainerStatuses {
		outline = append(outline, status.Name, status.RestartCount)
		if exit := status.State.Terminated; exit != nil {
			outline = append(outline, exit.ExitCode, exit.Reason)
		}
	}
	return outline
}
