package show

import (
	"encoding/csv"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// FuzzTextStaysText checks that no text from a cluster turns into anything else in any output format.
func FuzzTextStaysText(f *testing.F) {
	formulas := []string{
		"=1+1", " +1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "\x1b[0m=1", "＝1", "a;=1", `a;"=1`, "a;-;=1",
	}
	controls := []string{"a,\"b\"\nc\td", "\x1b]0;title\a", "\u009b2J", "a\u202eb", "\x7f\ufeff\uffff\u2028"}
	yamlLookalikes := []string{
		"no", "On", "null", "true", "1e3", "0o7", "12:30", "2026-12-25", "a: b # c", "a ", "*a", "---",
	}
	ordinary := []string{"", "名前 🙂"}
	for _, seed := range slices.Concat(formulas, controls, yamlLookalikes, ordinary) {
		f.Add(seed)
	}

	f.Fuzz(func(t *testing.T, untrusted string) {
		untrusted = strings.ToValidUTF8(untrusted, "")
		for _, row := range rowsContaining(untrusted) {
			wantSafeTable(t, row)
			wantSafeCSV(t, row)
		}
		usageRow, _ := UsageRows(&api.Usage{By: []string{"user", "task", "model"}})
		wantSafeTable(t, usageRow(&api.UsageRow{User: untrusted, TaskID: untrusted, Model: untrusted}))
		wantJSONAndYAMLToRoundTrip(t, untrusted)
	})
}

// rowsContaining returns a row of each kind, with the text wherever a cluster's users can put some.
func rowsContaining(untrusted string) []Row {
	cause := &events.Cause{Code: events.CauseCode(untrusted), Summary: untrusted}

	task := api.Task{Namespace: untrusted, Cause: cause}
	task.Name = untrusted
	task.User = untrusted
	task.Labels = map[string]string{untrusted: untrusted}

	var event api.Event
	event.Data = events.Data{Task: &task.Task, Event: &events.KubeEvent{Reason: untrusted, Message: untrusted}}

	alert := api.Alert{Alert: events.Alert{Name: untrusted, Title: untrusted}, Cause: cause}
	node := api.Node{
		Node: events.Node{Name: untrusted, Zone: untrusted},
		Pods: []api.NodePod{{Namespace: untrusted, User: untrusted}},
	}

	return []Row{
		Task(&task, time.Now()),
		Candidate(&task),
		KubeEvent(&event),
		Alert(&alert, time.Now()),
		Node(&node, time.Now()),
	}
}

func wantSafeTable(t *testing.T, row Row) {
	t.Helper()
	var table strings.Builder
	must(t, noColour.Table(&table, []Row{row}, Layout{Wide: true}))
	wantHeaderAndOneLine(t, table.String())
}

func wantSafeCSV(t *testing.T, row Row) {
	t.Helper()
	var output strings.Builder
	must(t, CSVHeader(&output, row))
	must(t, CSV(&output, row))
	wantHeaderAndOneLine(t, output.String())

	records, err := csv.NewReader(strings.NewReader(output.String())).ReadAll()
	must(t, err)
	splitAtCommas := records[1]
	splitAtSemicolons := strings.Split(output.String(), ";")
	for _, field := range slices.Concat(splitAtCommas, splitAtSemicolons) {
		if strings.IndexAny(strings.TrimLeft(field, ` "`), "=+-@＝") == 0 {
			t.Errorf("a spreadsheet would run %q", field)
		}
	}
}

func wantHeaderAndOneLine(t *testing.T, output string) {
	t.Helper()
	if strings.ContainsFunc(output, controlsATerminal) || strings.Count(output, "\n") != 2 {
		t.Errorf("got %q, want two lines with no control characters", output)
	}
}

func wantJSONAndYAMLToRoundTrip(t *testing.T, untrusted string) {
	t.Helper()
	var asJSON, asYAML strings.Builder
	must(t, JSON(&asJSON, map[string]string{"text": untrusted}))
	must(t, YAML(&asYAML, map[string]string{"text": untrusted}))
	written := asJSON.String() + asYAML.String()
	if strings.ContainsFunc(written, controlsATerminal) {
		t.Errorf("a control character is in %q", written)
	}

	// Text is not a string, so that a value read back as a number or a boolean is noticed.
	var fromJSON, fromYAML struct{ Text any }
	must(t, json.Unmarshal([]byte(asJSON.String()), &fromJSON))
	must(t, yaml.Unmarshal([]byte(asYAML.String()), &fromYAML))
	if fromJSON.Text != untrusted || fromYAML.Text != untrusted {
		t.Errorf("%q came back as %q and %q from %q", untrusted, fromJSON.Text, fromYAML.Text, written)
	}
}

func controlsATerminal(r rune) bool {
	if r == '\n' {
		return false
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

func TestUsageAsAWideTableAndAsYAML(t *testing.T) {
	hours := api.Hours{
		GPUHours:                      12,
		CPUHours:                      1.0 / 3,
		LostGPUHours:                  3,
		Interruptions:                 2,
		MeanHoursBetweenInterruptions: new(5.5),
		MedianWaitSeconds:             new(30.0),
		P95WaitSeconds:                new(600.0),
	}
	report := api.Usage{By: []string{"namespace", "user"}, Total: api.Hours{GPUHours: 24, CPUHours: 2e7}}
	rowOf, total := UsageRows(&report)
	rows := []Row{rowOf(&api.UsageRow{Namespace: "ml", Hours: hours}), total}

	var output strings.Builder
	must(t, noColour.Table(&output, rows, Layout{Wide: true}))
	must(t, YAML(&output, api.UsageRow{Day: "2026-12-25", User: "ann", Hours: report.Total}))

	const want = `NAMESPACE USER GPU-HOURS CPU-HOURS LOST-GPU-HOURS LOST-CPU-HOURS WAITING-HOURS GPU-SHARE GPU-LOST ` +
		`GOODPUT INTERRUPTIONS MEAN-BETWEEN MEDIAN-WAIT P95-WAIT
ml <none> 12.00 0.33 3.00 0.00 0.00 50.0% 25.0% 75.0% 2 5h30m 30s 10m
TOTAL * 24.00 20000000.00 0.00 0.00 0.00 100.0% 0.0% 100.0% 0 - - -
---
user: ann
day: "2026-12-25"
gpuHours: 24
cpuHours: 20000000
lostGpuHours: 0
lostCpuHours: 0
waitingHours: 0
interruptions: 0
`
	if regexp.MustCompile(" +").ReplaceAllString(output.String(), " ") != want {
		t.Errorf("got:\n%s", &output)
	}
}
