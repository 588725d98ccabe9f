package partial

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func samplePage() *corev1.PodList {
	return &corev1.PodList{
		ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"},
		Items:    []corev1.Pod{*samplePod("a"), *samplePod("b")},
	}
}

func encodeWithUnknownFields(page *corev1.PodList) []byte {
	return wrap(page, withUnknownFields(fieldMask{}, marshal(page)))
}

func TestAListKeepsItsMetadataAndDropsWhatIsNotRead(t *testing.T) {
	body := encodeWithUnknownFields(samplePage())
	got := must(ReadList(bytes.NewReader(body), 1)).(*corev1.PodList)

	want := samplePage()
	for i := range want.Items {
		want.Items[i].TypeMeta = metav1.TypeMeta{}
		want.Items[i].Spec.Containers[0].Env = nil
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

// If a list that was cut short were accepted, the missing pods would count as deleted.
func TestAListThatIsCutShortIsAnError(t *testing.T) {
	const (
		// typeMetaBytes is a little more than the envelope's TypeMeta.
		typeMetaBytes = 20
		// trailerBytes are the two empty fields at the end of the envelope, which can be lost with no harm.
		trailerBytes = 4
	)
	body := encodeWithUnknownFields(samplePage())
	for length := len(protobufPrefix) + typeMetaBytes; length < len(body)-trailerBytes; length++ {
		if _, err := ReadList(bytes.NewReader(body[:length]), 1); err == nil {
			t.Fatalf("no error when it is cut at %d of %d bytes", length, len(body))
		}
	}
}

func TestAListCanBeJSON(t *testing.T) {
	page := samplePage()
	page.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}
	body := must(json.Marshal(page))

	got := must(ReadList(bytes.NewReader(body), 1)).(*corev1.PodList)
	if len(got.Items) != 2 || got.Continue != "more" {
		t.Errorf("got %+v", got)
	}
}
