package recording

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
)

const (
	podA  = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","uid":"1","creationTimestamp":"2026-01-02T03:04:05Z","deletionTimestamp":"2027-01-01T00:00:00Z"}}`
	podB  = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"b","uid":"2"}}`
	yamlA = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  creationTimestamp: 2026-01-02T03:04:05Z\n"
	yamlB = "apiVersion: v1\nkind: Pod\nmetadata: {name: b}\n"
)

var watched = `{"type":"ADDED","object":` + podA + "}\n" + `{"type":"BOOKMARK","object":{"kind":"Pod"}}` + "\n" + `{"type":"DELETED","object":` + podB + "}\n"

func read(input string) (string, error) {
	var got []string
	err := Read("f", strings.NewReader(input), func(item Item) {
		got = append(got, fmt.Sprintf("%T %s %d", item.Object, item.Object.GetName(), item.Time.Year()))
	})
	return strings.Join(got, ", "), err
}

func TestEveryWayOfSavingGivesTheSameObjects(t *testing.T) {
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		s, _ := unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(watched, "\n", "\r\n"))
		return s
	}
	bare := func(pod string) string { return strings.Replace(pod, `"apiVersion":"v1","kind":"Pod",`, "", 1) }
	for name, input := range map[string]string{
		"watch events":        watched,
		"indented":            "\n" + strings.NewReplacer(`{"`, "{\n    \"", `,"`, ",\n    \"").Replace(watched),
		"a byte order mark":   "\uFEFF" + watched,
		"joined files":        "\uFEFF" + podA + "\r\n\uFEFF" + podB,
		"PowerShell's UTF-16": utf16(unicode.LittleEndian, unicode.UseBOM),
		"big-endian UTF-16":   utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 with no mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"a List":              `{"apiVersion":"v1","items":[` + podA + "," + podB + `],"kind":"List"}`,
		"the API's own list":  `{"kind":"PodList","apiVersion":"v1","items":[` + bare(podA) + "," + bare(podB) + `]}`,
		"an array":            "[" + podA + "," + podB + "]",
		"YAML documents":      "# saved\n---\n" + yamlA + "---\n---\n" + yamlB,
		"a YAML List":         "apiVersion: v1\nitems:\n- " + podA + "\n- " + podB + "\nkind: List\n",
		"a cluster-info dump": `{"kind":"NodeList","apiVersion":"v1","items":null}` + "\n" + podA + "\n==== START logs for container c of pod ml/a ====\n{ not JSON\nno newline==== END logs for container c of pod ml/a ====\n" + podB,
	} {
		if got, err := read(input); err != nil || got != "*v1.Pod a 2026, *v1.Pod b 1" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAnErrorGivesTheLineAndWhatWasExpected(t *testing.T) {
	for input, want := range map[string]string{
		" \n": "f:1: expected Kubernetes objects, but it is empty",
		"\nNAME   READY   STATUS\na  1/1  Running\n":                       "f:2: expected JSON or YAML, but this is kubectl's table output",
		"Name:   a\nNamespace: ml\n":                                       "f:1: expected JSON or YAML, but this is the output of kubectl describe",
		podA + "\n" + podB[:30]:                                            "f:2: expected the rest of the object that starts on line 2, but the file is cut off",
		podA + "\n" + podB[:30] + "\n" + podB:                              "f:2: expected JSON",
		podA + "\n\nerror: connection lost\n":                              "f:3: expected JSON",
		"{\n \"a\": 1,\n \"b\": oops\n}":                                   "f:3: expected JSON",
		podA + "\n" + `{"hello":"world"}`:                                  `f:2: expected a watch event ("type" and "object") or a Kubernetes object`,
		`{"type":"CHANGED","object":{}}`:                                   "f:1: expected a watch event of type ADDED",
		"\n\n" + strings.Replace(podB, "}}", `},"status":{"phase":3}}`, 1): `f:3: expected "b" to be a valid Pod`,
		podA + "\n==== START logs for container c of pod ml/a ====\nline":  "expected the end of a container's log, but the file is cut off",
		yamlA + "---\nkind: [\n":                                           "f:7: expected JSON or YAML",
		"apiVersion: v1\nitems:\n- kind: Pod\n":                            "but the file is cut off",
	} {
		if _, err := read(input); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "kubectl get") {
			t.Errorf("%q:\n got %v\nwant %s", input, err, want)
		}
	}
}

func TestBothEventAPIsGiveCoreEvents(t *testing.T) {
	var got *corev1.Event
	err := Read("f", strings.NewReader(`{"apiVersion":"events.k8s.io/v1","kind":"Event","metadata":{"name":"e"},"note":"no room",
		"regarding":{"kind":"Pod","name":"a"},"deprecatedCount":3,"reportingController":"scheduler"}`), func(item Item) { got = item.Object.(*corev1.Event) })
	if err != nil || got.Message != "no room" || got.InvolvedObject.Name != "a" || got.Count != 3 || got.ReportingController != "scheduler" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(watched)
	f.Add(yamlA + "---\n" + yamlB)
	f.Fuzz(func(t *testing.T, input string) {
		err := Read("f", strings.NewReader(input), func(item Item) {
			if item.Object.GetUID() == "" {
				t.Error("an item has no UID")
			}
		})
		if err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
