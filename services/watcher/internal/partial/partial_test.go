package partial

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// encode is what the API server sends, after change has had the object's own message.
func encode(object runtime.Object, change func([]byte) []byte) []byte {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	message := must(object.(interface{ Marshal() ([]byte, error) }).Marshal())
	if change != nil {
		message = change(message)
	}
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: must(kinds, err)[0].GroupVersion().String(), Kind: kinds[0].Kind}, Raw: message}
	return append(bytes.Clone(magic), must(envelope.Marshal())...)
}

// withNewFields adds fields of every wire type that no Kubernetes knows, at each depth that s looks into.
func withNewFields(s sieve, message []byte) []byte {
	out := protowire.AppendVarint(protowire.AppendTag(nil, 901, protowire.VarintType), 1<<40)
	for len(message) > 0 {
		f := must(nextField(message))
		if int(f.number) < len(s) && s[f.number] != nil && len(*s[f.number]) > 0 {
			out = protowire.AppendBytes(protowire.AppendTag(out, f.number, f.wireType), withNewFields(*s[f.number], f.content))
		} else {
			out = append(out, message[:f.size]...)
		}
		message = message[f.size:]
	}
	out = protowire.AppendFixed32(protowire.AppendTag(out, 902, protowire.Fixed32Type), 7)
	out = protowire.AppendFixed64(protowire.AppendTag(out, 903, protowire.Fixed64Type), 7)
	return protowire.AppendString(protowire.AppendTag(out, 904, protowire.BytesType), "\xff not a message")
}

// twins are two cores, of which one gets whole objects and the other partial ones.
type twins struct {
	whole, partial *normalize.Core
	decoder        Decoder
	records        int
}

func newTwins() *twins {
	all := regexp.MustCompile("")
	cfg := normalize.Config{Cluster: "test", Labels: all, Annotations: all}
	return &twins{whole: normalize.New(cfg), partial: normalize.New(cfg)}
}

func (tw *twins) observe(t *testing.T, object metav1.Object, deleted bool, now time.Time) {
	t.Helper()
	full, part := object, object
	if s := wanted[reflect.TypeOf(object).Elem()]; s != nil {
		body := encode(object.(runtime.Object), func(message []byte) []byte {
			if _, isPod := object.(*corev1.Pod); isPod {
				message = withNewFields(*podContainers, message)
			}
			return withNewFields(*s, message)
		})
		full, part = must(whole(body)).(metav1.Object), must(tw.decoder.Decode(body)).(metav1.Object)
		clear(body) // The next frame overwrites it.
	}
	want := tw.whole.Observe(normalize.Observation{Object: full, Deleted: deleted}, now)
	got := tw.partial.Observe(normalize.Observation{Object: part, Deleted: deleted}, now)
	if !reflect.DeepEqual(want, got) {
		t.Fatalf("%T (-whole +partial)\n%s", object, cmp.Diff(string(must(json.MarshalIndent(want, "", " "))), string(must(json.MarshalIndent(got, "", " ")))))
	}
	for i, entry := range full.GetManagedFields() {
		if !entry.Time.Equal(part.GetManagedFields()[i].Time) {
			t.Fatalf("the time of managed fields %d differs", i)
		}
	}
	tw.records += len(want)
}

func TestRecordedObjectsReadTheSameInPartAsInFull(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		tw := newTwins()
		for _, item := range c.Items {
			tw.observe(t, item.Object, item.Deleted, item.Time)
		}
		if tw.records == 0 {
			t.Fatal("nothing was compared")
		}
	})
}

// words are those that steer the core, so that random objects reach its branches.
var words = strings.Fields(`True True True False Unknown a a b Ready PodScheduled DisruptionTarget Failed Running Pending Succeeded Complete
	Suspended FailureTarget ReplicaFailure FailedCreate OOMKilled Error Evicted CrashLoopBackOff ErrImagePull Always Never OnFailure
	InternalIP MemoryPressure cpu memory nvidia.com/gpu taskwire.io/user batch.kubernetes.io/job-completion-index 3`)

func TestRandomObjectsReadTheSameInPartAsInFull(t *testing.T) {
	now := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	word := func(c randfill.Continue) string { return words[c.Intn(len(words))] }
	for goType := range wanted {
		t.Run(goType.Name(), func(t *testing.T) {
			fill := randfill.NewWithSeed(1).NilChance(0.3).NumElements(1, 3).MaxDepth(14).Funcs(
				func(n *int32, c randfill.Continue) { *n = c.Int31n(5) },
				func(q *resource.Quantity, c randfill.Continue) {
					*q = *resource.NewQuantity(c.Int63n(9), resource.DecimalSI)
				},
				func(at *metav1.Time, c randfill.Continue) {
					at.Time = now.Add(-time.Duration(c.Intn(99)) * time.Second)
				},
				func(f *metav1.FieldsV1, _ randfill.Continue) {},
			)
			tw := newTwins()
			for i := range map[bool]int{true: 600, false: 60}[goType.Name() == "Pod"] {
				object := reflect.New(goType)
				fill.Fill(object.Interface())
				fill.Funcs(func(v *reflect.Value, c randfill.Continue) { setWords(*v, func() string { return word(c) }) }).Fill(&object)
				meta := object.Interface().(metav1.Object)
				meta.SetUID(types.UID(strconv.Itoa(i / 2))) // Each is seen twice.
				meta.SetResourceVersion(strconv.Itoa(i + 1))
				tw.observe(t, meta, i%10 == 9, now)
			}
			if tw.records == 0 {
				t.Fatal("nothing was compared")
			}
		})
	}
}

// setWords replaces every string, map keys included.
func setWords(v reflect.Value, word func() string) {
	switch v.Kind() {
	case reflect.String:
		if v.CanSet() && v.Type() != reflect.TypeFor[resource.Format]() {
			v.SetString(word())
		}
	case reflect.Pointer:
		setWords(v.Elem(), word)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				setWords(v.Field(i), word)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			setWords(v.Index(i), word)
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			value := v.MapIndex(key)
			v.SetMapIndex(key, reflect.Value{})
			v.SetMapIndex(reflect.ValueOf(word()).Convert(key.Type()), value)
		}
	default:
	}
}

func samplePod(name string) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: strings.Repeat("x", 300), Env: []corev1.EnvVar{{Name: "TOKEN", Value: "secret"}}}}},
	}
}

func TestAListKeepsItsPlaceAndDropsWhatIsNotRead(t *testing.T) {
	sent := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"}, Items: []corev1.Pod{*samplePod("a"), *samplePod("b")}}
	body := encode(sent, func(message []byte) []byte { return withNewFields(nil, message) })
	got := must(List(bytes.NewReader(body), 1)).(*corev1.PodList)
	for i := range sent.Items {
		sent.Items[i].TypeMeta, sent.Items[i].Spec.Containers[0].Env = metav1.TypeMeta{}, nil
	}
	if diff := cmp.Diff(sent, got); diff != "" {
		t.Fatal(diff)
	}
	// A short list would read as deleted pods. The envelope's last four bytes are empty fields.
	for cut := len(magic) + 20; cut < len(body)-4; cut++ {
		if _, err := List(bytes.NewReader(body[:cut]), 1); err == nil {
			t.Fatalf("no error when it is cut at %d of %d bytes", cut, len(body))
		}
	}
	sent.APIVersion, sent.Kind = "v1", "PodList"
	if got := must(List(bytes.NewReader(must(json.Marshal(sent))), 1)).(*corev1.PodList); len(got.Items) != 2 || got.Continue != "more" {
		t.Errorf("from JSON: %+v", got)
	}
}

func frame(verb watch.EventType, object runtime.Object) []byte {
	change := must((&metav1.WatchEvent{Type: string(verb), Object: runtime.RawExtension{Raw: encode(object, nil)}}).Marshal())
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(change))), change...)
}

func TestAWatchIsReadInEitherEncoding(t *testing.T) {
	expired := &metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Code: 410}
	line := func(verb watch.EventType, object runtime.Object) []byte {
		return append(must(json.Marshal(map[string]any{"type": verb, "object": object})), '\n')
	}
	for name, write := range map[string]func(watch.EventType, runtime.Object) []byte{"protobuf": frame, "JSON": line} {
		t.Run(name, func(t *testing.T) {
			body := bytes.Join([][]byte{write(watch.Added, samplePod("a")), write(watch.Deleted, samplePod("b")), write(watch.Error, expired)}, nil)
			read := func(body []byte) (said []string, err error) {
				for changes := Changes(io.NopCloser(bytes.NewReader(body))); ; {
					verb, object, err := changes.Decode()
					if err != nil {
						return said, err
					}
					if status, ok := object.(*metav1.Status); ok {
						said = append(said, string(verb)+" "+strconv.Itoa(int(status.Code)))
					} else {
						said = append(said, string(verb)+" "+object.(*corev1.Pod).Name)
					}
				}
			}
			if said, err := read(body); !errors.Is(err, io.EOF) || strings.Join(said, ", ") != "ADDED a, DELETED b, ERROR 410" {
				t.Errorf("read %v, and then %v", said, err)
			}
			if said, err := read(body[:len(body)-5]); !errors.Is(err, io.ErrUnexpectedEOF) || len(said) != 2 {
				t.Errorf("of a body that is cut short, read %v, and then %v", said, err)
			}
		})
	}
}

func FuzzChanges(f *testing.F) {
	f.Add(frame(watch.Added, samplePod("a")))
	f.Add([]byte("<html>Bad Gateway</html>"))
	f.Add([]byte{0, 0, 0, 2, 0x12, 0x7f})
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, object, err := Changes(io.NopCloser(bytes.NewReader(body))).Decode(); err == nil && object == nil {
			t.Fatal("neither an object nor an error")
		}
	})
}
