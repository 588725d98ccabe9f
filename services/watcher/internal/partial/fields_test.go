package partial

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/randfill"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
)

// comparison gives fully decoded objects to one core, and partly decoded ones to another. If their records differ,
// the core reads a field that fields.go does not list.
type comparison struct {
	fullCore    *normalize.Core
	partialCore *normalize.Core
	decoder     Decoder
	// records counts the records that have been compared.
	records int
}

func newComparison() *comparison {
	everyKey := regexp.MustCompile("")
	cfg := normalize.Config{Cluster: "test", Labels: everyKey, Annotations: everyKey}
	return &comparison{fullCore: normalize.New(cfg), partialCore: normalize.New(cfg)}
}

// decodeBothWays encodes an object, and decodes it in full and in part. A kind with no mask is returned as it is.
func (c *comparison) decodeBothWays(object metav1.Object) (full, partial metav1.Object) {
	mask := masks[reflect.TypeOf(object).Elem()]
	if mask == nil {
		return object, object
	}

	message := marshal(object.(runtime.Object))
	if _, isPod := object.(*corev1.Pod); isPod {
		message = withUnknownFields(*podContainersMask, message)
	}
	body := wrap(object.(runtime.Object), withUnknownFields(*mask, message))

	full = must(decodeAll(body)).(metav1.Object)
	partial = must(c.decoder.Decode(body)).(metav1.Object)
	clear(body) // On a real watch, the next frame overwrites it.
	return full, partial
}

func (c *comparison) observe(t *testing.T, object metav1.Object, deleted bool, now time.Time) {
	t.Helper()
	full, partial := c.decodeBothWays(object)

	want := c.fullCore.Observe(normalize.Observation{Object: full, Deleted: deleted}, now)
	got := c.partialCore.Observe(normalize.Observation{Object: partial, Deleted: deleted}, now)
	if !reflect.DeepEqual(want, got) {
		t.Fatalf("%T (-full +partial)\n%s", object, cmp.Diff(asJSON(want), asJSON(got)))
	}
	c.records += len(want)

	// These times are read by the feed, not by the core.
	for i, entry := range full.GetManagedFields() {
		if !entry.Time.Equal(partial.GetManagedFields()[i].Time) {
			t.Fatalf("the time of managed fields %d differs", i)
		}
	}
}

func (c *comparison) wantSomeRecords(t *testing.T) {
	t.Helper()
	if c.records == 0 {
		t.Fatal("nothing was compared")
	}
}

func asJSON(value any) string { return string(must(json.MarshalIndent(value, "", " "))) }

func TestRecordedObjectsReadTheSameInPartAsInFull(t *testing.T) {
	corpus.Each(t, func(t *testing.T, recording corpus.Case) {
		c := newComparison()
		for _, item := range recording.Items {
			c.observe(t, item.Object, item.Deleted, item.Time)
		}
		c.wantSomeRecords(t)
	})
}

func TestRandomObjectsReadTheSameInPartAsInFull(t *testing.T) {
	now := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for goType := range masks {
		t.Run(goType.Name(), func(t *testing.T) {
			count := 60
			if goType.Name() == "Pod" {
				count = 600
			}

			filler := newFiller(now)
			c := newComparison()
			for i := range count {
				object := randomObject(filler, goType)
				object.SetUID(types.UID(strconv.Itoa(i / 2))) // Each UID is seen twice.
				object.SetResourceVersion(strconv.Itoa(i + 1))
				deleted := i%10 == 9
				c.observe(t, object, deleted, now)
			}
			c.wantSomeRecords(t)
		})
	}
}

// meaningfulWords are strings that steer the core. Random objects are made of them, so that they reach its branches.
var meaningfulWords = strings.Fields(`
	True True True False Unknown a a b
	Ready PodScheduled DisruptionTarget Failed Running Pending Succeeded Complete
	Suspended FailureTarget ReplicaFailure FailedCreate
	OOMKilled Error Evicted CrashLoopBackOff ErrImagePull Always Never OnFailure
	PodResizePending Infeasible Unhealthy In Restart
	InternalIP MemoryPressure cpu memory nvidia.com/gpu
	taskwire.io/user batch.kubernetes.io/job-completion-index 3`)

// newFiller returns a source of random values, with small numbers and with times shortly before now.
func newFiller(now time.Time) *randfill.Filler {
	return randfill.NewWithSeed(1).NilChance(0.3).NumElements(1, 3).MaxDepth(14).Funcs(
		func(number *int32, random randfill.Continue) { *number = random.Int31n(5) },
		func(quantity *resource.Quantity, random randfill.Continue) {
			*quantity = *resource.NewQuantity(random.Int63n(9), resource.DecimalSI)
		},
		func(at *metav1.Time, random randfill.Continue) {
			at.Time = now.Add(-time.Duration(random.Intn(99)) * time.Second)
		},
		func(*metav1.FieldsV1, randfill.Continue) {},
		// Filling a reflect.Value replaces the strings in the object that it points to.
		func(object *reflect.Value, random randfill.Continue) {
			replaceStrings(*object, func() string { return meaningfulWords[random.Intn(len(meaningfulWords))] })
		},
	)
}

func randomObject(filler *randfill.Filler, goType reflect.Type) metav1.Object {
	object := reflect.New(goType)
	filler.Fill(object.Interface())
	filler.Fill(&object)
	return object.Interface().(metav1.Object)
}

// replaceStrings replaces every string in a value with a word. In a map it replaces the keys.
func replaceStrings(v reflect.Value, word func() string) {
	switch v.Kind() {
	case reflect.String:
		if v.CanSet() && v.Type() != reflect.TypeFor[resource.Format]() {
			v.SetString(word())
		}
	case reflect.Pointer:
		replaceStrings(v.Elem(), word)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				replaceStrings(v.Field(i), word)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			replaceStrings(v.Index(i), word)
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
