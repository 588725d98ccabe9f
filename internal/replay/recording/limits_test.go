package recording

import (
	"fmt"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// yamlPodWith returns pod b with more lines in its metadata.
func yamlPodWith(lines string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata:\n  name: b\n" + lines
}

func podWithCPU(quantity string) string {
	return yamlPodB + `spec: {containers: [{name: c, resources: {requests: {cpu: "` + quantity + `"}}}]}`
}

func TestASmallFileThatWouldCostMuchIsRefusedInAFewWords(t *testing.T) {
	anchor := "  annotations: {a: &a " + strings.Repeat("x", 500_000) + "}\n"
	tests := []struct{ name, input, want string }{
		{
			name:  "a repeated key",
			input: yamlPodWith("  annotations:\n" + strings.Repeat("    k: v\n", 300)),
			want:  "f:7: k is already set on line 6",
		},
		{
			name:  "an anchor that is used often",
			input: yamlPodWith(anchor + "  finalizers: [" + strings.Repeat("*a,", 40) + "]"),
			want:  "f:6: the aliases stand for too much",
		},
		{
			name:  "an anchor that many documents use",
			input: yamlPodWith(anchor) + strings.Repeat("---\n"+yamlPodWith("  unread: *a\n"), 40),
			want:  "the aliases stand for too much",
		},
		{name: "a tiny quantity", input: podWithCPU("1e-99999"), want: `"1e-99999" is too large or too small`},
		{name: "a long quantity", input: podWithCPU(strings.Repeat("1", 2000)), want: "is too large or too small"},
		{
			name:  "very many values",
			input: `{"kind":"Thing","metadata":{"name":"a"},"spec":[` + strings.Repeat("0,", 1_100_000) + "0]}",
			want:  "f:1: expected a Kubernetes object, but this has over a million values",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := readAndDescribe(test.input)
			if err == nil || !strings.Contains(err.Error(), test.want) || len(err.Error()) > 500 {
				t.Errorf("got %.600v\nwant %s", err, test.want)
			}
		})
	}
}

func TestEndlessInputIsRefusedBeforeMuchIsRead(t *testing.T) {
	const tooLarge = "larger than 16 MiB"
	tests := []struct{ name, start, repeated, want string }{
		{name: "NUL bytes", repeated: "\x00", want: "NUL bytes"},
		{name: "spaces", repeated: " ", want: tooLarge},
		{name: "a string in JSON", start: `{"kind":"`, repeated: "x", want: tooLarge},
		{name: "a string in YAML", start: "kind: ", repeated: "x", want: tooLarge},
		{name: "blank lines after JSON", start: podA, repeated: strings.Repeat(" ", 999) + "\n", want: tooLarge},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			rest := strings.NewReader(strings.Repeat(test.repeated, 17<<20/len(test.repeated)))
			err := Read("f", io.MultiReader(strings.NewReader(test.start), rest), func(Item) {})
			if err == nil || !strings.HasPrefix(err.Error(), "f:") || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %.300v\nwant %s", err, test.want)
			}
			if rest.Len() == 0 {
				t.Error("all of it was read")
			}
		})
	}
}

func TestAListMayBeLargerThanAnyObject(t *testing.T) {
	// Each member has a tenth of the values that one object may have.
	const count = 12
	metadata := `"metadata":{"name":"a","annotations":{"a":"` + strings.Repeat(",", 100_000) + `"}}`
	pod := `{"apiVersion":"v1","kind":"Pod",` + metadata + "}"
	jsonList := func(member string) string { return "[" + strings.Repeat(member+",", count-1) + member + "]" }

	for name, input := range map[string]string{
		"kubectl's JSON":   `{"apiVersion":"v1","items":` + jsonList(pod) + `,"kind":"List"}`,
		"the API server's": `{"kind":"PodList","apiVersion":"v1","items":` + jsonList("{"+metadata+"}") + "}",
		"with sorted keys": `{"apiVersion":"v1","items":` + jsonList("{"+metadata+"}") + `,"kind":"PodList"}`,
		"an array":         jsonList(pod),
		"kubectl's YAML":   "apiVersion: v1\nitems:\n" + strings.Repeat("- "+pod+"\n", count) + "kind: List\n",
		"indented YAML":    "kind: List\r\nitems:\r\n" + strings.Repeat("  # a pod\r\n  - "+pod+"\r\n", count),
	} {
		got, err := readAndDescribe(input)
		if pods := strings.Count(got, "*v1.Pod a"); err != nil || pods != count {
			t.Errorf("%s: got %d pods and %v", name, pods, err)
		}
	}
}

func TestAnErrorInAListGivesItsOwnLine(t *testing.T) {
	const yamlList = "apiVersion: v1\nitems:\n- " + podA + "\n- " + podB + "\n"
	const jsonList = "{\n\"items\": [\n" + podA + ",\n"
	for input, want := range map[string]string{
		yamlList + "- a: 1\n  a: 2\nkind: List\n":        "f:6: a is already set on line 5",
		yamlList + "- a: @\nkind: List\n":                "f:5: expected JSON or YAML",
		yamlList + "kind: List\n---\nkind: Pod\n":        "f:7: expected a watch event",
		yamlList + "- kind: Pod\nkind: List\n":           "f:5: item 3 of the list: expected a watch event",
		jsonList + `{"kind":"Pod"}], "kind": "List"}`:    "f:4: item 2 of the list: expected a watch event",
		jsonList + podB + "\n" + podB + `], "kind": ""}`: "f:5: expected JSON",
	} {
		if _, err := readAndDescribe(input); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestWhatOnlyLooksCostlyIsRead(t *testing.T) {
	var annotations strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&annotations, "      k%d: v\n", i)
	}
	input := "kind: PodList\napiVersion: v1\nitems:\n" +
		"- metadata: &base {name: a, labels: {commit: '12e45678', 8080: port}}\n" +
		"  status: {message: 'YAML takes \u2028 for a line break'}\n" +
		"- metadata:\n    <<: *base\n    name: b\n    annotations:\n" + annotations.String()

	var last *corev1.Pod
	if err := Read("f", strings.NewReader(input), func(item Item) { last = item.Object.(*corev1.Pod) }); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(last.Name, " ", last.Labels, len(last.Annotations))
	if want := "b map[8080:port commit:12e45678] 10000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestALongLineOfAContainersLogIsSkipped(t *testing.T) {
	// With some of these lengths, the end of the log falls across two reads.
	for length := 64<<10 - 30; length < 64<<10; length += 7 {
		got, err := readAndDescribe(podA + "\n" + logStartLine + strings.Repeat("x", length) + logEndLine + podB)
		if want := "*v1.Pod a 2026, *v1.Pod b 1"; err != nil || got != want {
			t.Errorf("after %d bytes: got %q and %v", length, got, err)
		}
	}
}
