package show

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func drivesATerminal(r rune) bool {
	return r != '\n' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// rowsOf has a row of each kind, with words wherever a cluster's users can put some.
func rowsOf(words string) []Row {
	cause := &events.Cause{Code: events.CauseCode(words), Summary: words}
	task := api.Task{Namespace: words, Cause: cause}
	task.Name, task.User, task.Labels = words, words, map[string]string{words: words}
	event := api.Event{Event: events.Event{Data: events.Data{Task: &task.Task, Event: &events.KubeEvent{Reason: words, Message: words}}}}
	return []Row{
		Task(&task, time.Now()), Candidate(&task), KubeEvent(&event),
		Alert(&api.Alert{Alert: events.Alert{Name: words, Title: words}, Cause: cause}, time.Now()),
		Node(&api.Node{Node: events.Node{Name: words, Zone: words}, Pods: []api.NodePod{{Namespace: words, User: words}}}, time.Now()),
		Usage(&api.Usage{By: []string{"user"}}, &api.UsageRow{User: words}),
	}
}

func FuzzTextStaysText(f *testing.F) {
	for _, words := range []string{
		"=1+1", " +1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "\x1b[0m=1", "＝1", "a;=1", `a;"=1`, "a;-;=1", "a,\"b\"\nc\td", "\x1b]0;title\a", "\u009b2J", "a\u202eb", "\x7f\ufeff\uffff\u2028",
		"no", "On", "null", "true", "1e3", "0o7", "12:30", "2026-12-25", "a: b # c", "a ", "*a", "---", "", "名前 🙂",
	} {
		f.Add(words)
	}
	f.Fuzz(func(t *testing.T, words string) {
		words = strings.ToValidUTF8(words, "")
		for _, row := range rowsOf(words) {
			var table, sheet strings.Builder
			check(t, Style(false).Table(&table, []Row{row}, Layout{Wide: true}))
			check(t, CSVHeader(&sheet, row))
			check(t, CSV(&sheet, row))
			for _, page := range []string{table.String(), sheet.String()} {
				if strings.ContainsFunc(page, drivesATerminal) || strings.Count(page, "\n") != 2 {
					t.Errorf("got %q", page)
				}
			}
			records, err := csv.NewReader(strings.NewReader(sheet.String())).ReadAll()
			check(t, err)
			for _, field := range append(records[1], strings.Split(sheet.String(), ";")...) {
				if strings.IndexAny(strings.TrimLeft(field, ` "`), "=+-@＝") == 0 {
					t.Errorf("a spreadsheet would run %q", field)
				}
			}
		}

		var asJSON, asYAML strings.Builder
		var fromJSON, fromYAML struct{ Words any }
		check(t, JSON(&asJSON, map[string]string{"words": words}))
		check(t, YAML(&asYAML, map[string]string{"words": words}))
		check(t, json.Unmarshal([]byte(asJSON.String()), &fromJSON))
		check(t, yaml.Unmarshal([]byte(asYAML.String()), &fromYAML))
		if both := asJSON.String() + asYAML.String(); fromJSON.Words != words || fromYAML.Words != words || strings.ContainsFunc(both, drivesATerminal) {
			t.Errorf("%q came back as %q and %q from %q", words, fromJSON.Words, fromYAML.Words, both)
		}
	})
}

func TestUsageInEachForm(t *testing.T) {
	group := api.UsageRow{Namespace: "ml", Hours: api.Hours{GPUHours: 12, CPUHours: 1.0 / 3, LostGPUHours: 3}}
	report := api.Usage{By: []string{"namespace", "user"}, Since: time.Unix(0, 0), Until: time.Unix(60, 0), Total: api.Hours{GPUHours: 24, CPUHours: 2e7}}
	var out strings.Builder
	row := Usage(&report, &group)
	check(t, Style(false).Table(&out, []Row{row, UsageTotal(&report)}, Layout{Wide: true}))
	check(t, CSVHeader(&out, row))
	check(t, CSV(&out, row))
	check(t, YAML(&out, api.UsageRow{Day: "2026-12-25", User: "ann", Hours: report.Total}))
	const want = `NAMESPACE   USER     GPU-HOURS   CPU-HOURS     LOST-GPU-HOURS   LOST-CPU-HOURS   WAITING-HOURS   GPU-SHARE   GPU-LOST
ml          <none>   12.00       0.33          3.00             0.00             0.00            50.0%       25.0%
TOTAL       *        24.00       20000000.00   0.00             0.00             0.00            100.0%      0.0%
namespace,user,gpu_hours,cpu_hours,lost_gpu_hours,lost_cpu_hours,waiting_hours,since,until
ml,,12,0.333333,3,0,0,1970-01-01T00:00:00Z,1970-01-01T00:01:00Z
---
user: ann
day: "2026-12-25"
gpuHours: 24
cpuHours: 20000000
lostGpuHours: 0
lostCpuHours: 0
waitingHours: 0
`
	if out.String() != want {
		t.Errorf("got:\n%s", &out)
	}
}
