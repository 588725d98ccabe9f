package recording

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
)

// Pod a was created in 2026, and has a deadline in 2027. Pod b has no timestamps.
const (
	podA = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","uid":"1",` +
		`"creationTimestamp":"2026-01-02T03:04:05Z","deletionTimestamp":"2027-01-01T00:00:00Z"}}`
	podB = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"b","uid":"2"}}`

	yamlPodA = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  creationTimestamp: 2026-01-02T03:04:05Z\n"
	yamlPodB = "apiVersion: v1\nkind: Pod\nmetadata: {name: b}\n"

	watchEvents = `{"type":"ADDED","object":` + podA + "}\n" +
		`{"type":"BOOKMARK","object":{"kind":"Pod"}}` + "\n" +
		`{"type":"DELETED","object":` + podB + "}\n"

	byteOrderMark = "\uFEFF"
	logStartLine  = "==== START logs for container c of pod ml/a ====\n"
	logEndLine    = "==== END logs for container c of pod ml/a ====\n"
)

// readAndDescribe reads input as a file named "f", and gives each item's type, name and year.
func readAndDescribe(input string) (string, error) {
	var descriptions []string
	err := Read("f", strings.NewReader(input), func(item Item) {
		description := fmt.Sprintf("%T %s %d", item.Object, item.Object.GetName(), item.Time.Year())
		descriptions = append(descriptions, description)
	})
	return strings.Join(descriptions, ", "), err
}

// windowsUTF16 encodes text as UTF-16, with Windows line endings.
func windowsUTF16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	return encoded
}

func withoutKind(pod string) string {
	return strings.Replace(pod, `"apiVersion":"v1","kind":"Pod",`, "", 1)
}

func indented(text string) string {
	return strings.NewReplacer(`{"`, "{\n    \"", `,"`, ",\n    \"").Replace(text)
}

func TestEveryWayOfSavingGivesTheSameObjects(t *testing.T) {
	tests := []struct{ name, input string }{
		{name: "watch events", input: watchEvents},
		{name: "indented", input: "\n" + indented(watchEvents)},
		{name: "a byte order mark", input: byteOrderMark + watchEvents},
		{name: "joined files", input: byteOrderMark + podA + "\r\n" + byteOrderMark + podB},
		{name: "PowerShell's UTF-16", input: windowsUTF16(watchEvents, unicode.LittleEndian, unicode.UseBOM)},
		{name: "big-endian UTF-16", input: windowsUTF16(watchEvents, unicode.BigEndian, unicode.UseBOM)},
		{name: "a List", input: `{"apiVersion":"v1","items":[` + podA + "," + podB + `],"kind":"List"}`},
		{
			name:  "the API server's own list",
			input: `{"kind":"PodList","apiVersion":"v1","items":[` + withoutKind(podA) + "," + withoutKind(podB) + `]}`,
		},
		{name: "an array", input: "[" + podA + "," + podB + "]"},
		{name: "YAML documents", input: "# saved\n---\n" + yamlPodA + "---\n---\n" + yamlPodB},
		{name: "a YAML List", input: "apiVersion: v1\nitems:\n- " + podA + "\n- " + podB + "\nkind: List\n"},
		{
			name: "a cluster-info dump",
			input: `{"kind":"NodeList","apiVersion":"v1","items":null}` + "\n" +
				podA + "\n" +
				logStartLine + "{ not JSON\nno newline" + logEndLine +
				podB,
		},
	}
	const want = "*v1.Pod a 2026, *v1.Pod b 1"
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got, err := readAndDescribe(test.input); err != nil || got != want {
				t.Errorf("got %q and error %v, want %q", got, err, want)
			}
		})
	}
}

func TestUTF16WithNoByteOrderMarkIsRefusedWithTheCauseAndTheFix(t *testing.T) {
	tests := []struct {
		name  string
		text  string
		order unicode.Endianness
	}{
		{name: "little-endian JSON", text: watchEvents, order: unicode.LittleEndian},
		{name: "big-endian JSON", text: watchEvents, order: unicode.BigEndian},
		{name: "little-endian YAML", text: yamlPodA, order: unicode.LittleEndian},
		{name: "big-endian YAML", text: yamlPodA, order: unicode.BigEndian},
		{name: "a blank first line", text: "\n" + watchEvents, order: unicode.LittleEndian},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got, err := readAndDescribe(windowsUTF16(test.text, test.order, unicode.IgnoreBOM))
			if err == nil || got != "" {
				t.Fatalf("got %q and error %v, want only an error", got, err)
			}
			for _, want := range []string{"f:1: ", "UTF-16 with no byte order mark", "convert it to UTF-8"} {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("the error lacks %q: %v", want, err)
				}
			}
		})
	}
}

func TestAnErrorGivesTheLineAndWhatWasExpected(t *testing.T) {
	halfOfPodB := podB[:30]
	tests := []struct{ name, input, want string }{
		{
			name:  "an empty file",
			input: " \n",
			want:  "f:1: expected Kubernetes objects, but it is empty",
		},
		{
			name:  "kubectl get without -o",
			input: "\nNAME   READY   STATUS\na  1/1  Running\n",
			want:  "f:2: expected JSON or YAML, but this is kubectl's table output",
		},
		{
			name:  "kubectl describe",
			input: "Name:   a\nNamespace: ml\n",
			want:  "f:1: expected JSON or YAML, but this is the output of kubectl describe",
		},
		{
			name:  "the last line is cut off",
			input: podA + "\n" + halfOfPodB,
			want:  "f:2: expected the rest of the object that starts on line 2, but the file is cut off",
		},
		{
			name:  "a line in the middle is cut off",
			input: podA + "\n" + halfOfPodB + "\n" + podB,
			want:  "f:2: expected JSON",
		},
		{
			name:  "kubectl's own error was saved too",
			input: podA + "\n\nerror: connection lost\n",
			want:  "f:3: expected JSON",
		},
		{
			name:  "NUL bytes after a crash are not taken for UTF-16",
			input: podA + "\n\x00\x00\x00\x00",
			want:  "f:2: expected JSON",
		},
		{
			name:  "a syntax error in indented JSON",
			input: "{\n \"a\": 1,\n \"b\": oops\n}",
			want:  "f:3: expected JSON",
		},
		{
			name:  "JSON that is not from Kubernetes",
			input: podA + "\n" + `{"hello":"world"}`,
			want:  `f:2: expected a watch event ("type" and "object") or a Kubernetes object`,
		},
		{
			name:  "an unknown type of watch event",
			input: `{"type":"CHANGED","object":{}}`,
			want:  "f:1: expected a watch event of type ADDED",
		},
		{
			name:  "a field of the wrong type",
			input: "\n\n" + strings.Replace(podB, "}}", `},"status":{"phase":3}}`, 1),
			want:  `f:3: expected "b" to be a valid Pod`,
		},
		{
			name:  "a dump that is cut off in a log",
			input: podA + "\n" + logStartLine + "line",
			want:  "expected the end of a container's log, but the file is cut off",
		},
		{
			name:  "a syntax error in YAML",
			input: yamlPodA + "---\nkind: [\n",
			want:  "f:7: expected JSON or YAML",
		},
		{
			name:  "a YAML list that is cut off",
			input: "apiVersion: v1\nitems:\n- kind: Pod\n",
			want:  "but the file is cut off",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := readAndDescribe(test.input)
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Fatalf("got %v\nwant %s", err, test.want)
			}
			if !strings.Contains(err.Error(), "kubectl get") {
				t.Errorf("the error does not say how to save a file: %v", err)
			}
		})
	}
}

func TestAnEventFromTheEventsAPIBecomesACoreEvent(t *testing.T) {
	const input = `{
		"apiVersion": "events.k8s.io/v1",
		"kind": "Event",
		"metadata": {"name": "e"},
		"note": "no room",
		"regarding": {"kind": "Pod", "name": "a"},
		"deprecatedCount": 3,
		"reportingController": "scheduler"
	}`
	var got *corev1.Event
	err := Read("f", strings.NewReader(input), func(item Item) { got = item.Object.(*corev1.Event) })
	if err != nil {
		t.Fatal(err)
	}

	converted := got.Message == "no room" &&
		got.InvolvedObject.Name == "a" &&
		got.Count == 3 &&
		got.ReportingController == "scheduler"
	if !converted {
		t.Errorf("got %+v", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(watchEvents)
	f.Add(yamlPodA + "---\n" + yamlPodB)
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
