package partial

import (
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/taskwire/taskwire/internal/testenv/corpus"
)

// BenchmarkDecodePod compares this package with client-go's decoder, on every pod in the recordings. One operation is
// one pod.
func BenchmarkDecodePod(b *testing.B) {
	pods := recordedPods(b)
	decoders := []struct {
		name   string
		decode func([]byte) (runtime.Object, error)
	}{
		{name: "full", decode: decodeAll},
		{name: "partial", decode: new(Decoder).Decode},
	}
	for _, decoder := range decoders {
		b.Run(decoder.name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, err := decoder.decode(pods[i%len(pods)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// recordedPods returns every version of every pod in the recordings, in protobuf.
func recordedPods(b *testing.B) [][]byte {
	var pods [][]byte
	for _, path := range must(filepath.Glob(filepath.Join(corpus.Dir(), "*.jsonl"))) {
		name := strings.TrimSuffix(filepath.Base(path), ".jsonl")
		for _, item := range corpus.Load(b, name).Items {
			if pod, ok := item.Object.(*corev1.Pod); ok {
				pods = append(pods, encode(pod))
			}
		}
	}
	if len(pods) == 0 {
		b.Fatal("the recordings have no pods")
	}
	return pods
}
