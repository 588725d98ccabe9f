package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/eventstest"
)

// grafanaVariables fills in a dashboard's query as Grafana would.
var grafanaVariables = strings.NewReplacer("$namespace", ".*", "$cluster", ".*", "$__rate_interval", "1m")

var (
	// labelValues is Grafana's own function for the choices of a variable.
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	// threshold is the end of an alert rule. The rest must have data even while all is well.
	threshold = regexp.MustCompile(`(?s) (>|==) [\d *.]+$|\nunless .*`)
)

// needTrouble are metrics that have no series until something goes wrong that this test does not stage, or that
// the demo's watcher lacks because it has no watches. metrics_test.go checks their names and labels.
var needTrouble = []string{"taskwire_watcher_gaps_total", "taskwire_watcher_watch_age_seconds"}

// failingRule cannot be evaluated, since no task has a number for a name.
const failingRule = `
rules:
  - {name: fails, on: [task.failed], match: 'int(task.name) > 0', continue: true}
`

func TestEveryShippedQueryHasDataInARealPrometheus(t *testing.T) {
	t.Parallel()
	natsURL := testenv.NATS(t).URL()
	targets := startTwoOfEachService(t, natsURL)
	prometheus := startPrometheus(t, targets)

	// The counters leave out the demo's past, which is over an hour old.
	for _, archiver := range targets["archiver"] {
		awaitResponse(t, archiver, "/readyz", "200")
	}
	publishSetbacks(t, natsURL)

	for _, dashboard := range readDashboards(t) {
		for _, variable := range dashboard.Templating.List {
			if call := labelValues.FindStringSubmatch(variable.Query); call != nil {
				prometheus.awaitData(variable.Name, fmt.Sprintf(`count by (%s) (%s)`, call[2], call[1]), call[2])
			}
		}
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				prometheus.awaitData(panel.Title, target.Expr, legendLabels(target.LegendFormat)...)
			}
		}
	}
	for _, rule := range readAlertRules(t) {
		must(prometheus.query(rule.Expr))(t)
		prometheus.awaitData(rule.Alert, threshold.ReplaceAllString(rule.Expr, ""), "namespace")
	}

	for query, want := range map[string]string{
		`count(up{job="taskwire-archiver"} == 1)`:                        "2",
		`sum(taskwire_fleet_reporter)`:                                   "1",
		`sum(taskwire_fleet_tasks{cluster="prod", state="failed"})`:      "1",
		`sum(taskwire_fleet_task_failures_total{cluster="prod"})`:        "1",
		`sum(taskwire_fleet_interruptions_total{cluster="prod"})`:        "1",
		`sum(resets(taskwire_fleet_task_failures_total{cause!=""}[1h]))`: "0",
	} {
		awaitText(t, func() string { return prometheus.value(query) }, "["+want+"]")
	}
}

func TestEveryAlertRuleFiresWhenItShould(t *testing.T) {
	t.Parallel()
	var cases map[string]struct {
		Series, Well, Unwell string
	}
	noError(t, yaml.Unmarshal(must(os.ReadFile("testdata/alert-rules.yaml"))(t), &cases))

	var tests []any
	for _, rule := range readAlertRules(t) {
		given, ok := cases[rule.Alert]
		if !ok {
			t.Errorf("testdata/alert-rules.yaml has no case for %s", rule.Alert)
		}
		delete(cases, rule.Alert)
		for values, firing := range map[string]int{given.Well: 0, given.Unwell: 1} {
			query := fmt.Sprintf(`count(ALERTS{alertname=%q, alertstate="firing"}) or vector(0)`, rule.Alert)
			tests = append(tests, object{
				"name":         rule.Alert + " on " + values,
				"interval":     "1m",
				"input_series": []object{{"series": given.Series, "values": values}},
				"promql_expr_test": []object{{
					"expr":        query,
					"eval_time":   "40m",
					"exp_samples": []object{{"labels": "{}", "value": firing}},
				}},
			})
		}
	}
	for alert := range cases {
		t.Errorf("there is no rule %s", alert)
	}

	dir := t.TempDir()
	testFile := writeYAML(t, dir, "tests.yaml", object{"rule_files": []string{writeRuleFile(t, dir)}, "tests": tests})
	_, promtool := findPrometheus(t)
	if printed, err := exec.Command(promtool, "test", "rules", testFile).CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, printed)
	}
}

// startTwoOfEachService returns their addresses, by service. The watchers play the demo.
func startTwoOfEachService(t *testing.T, natsURL string) map[string][]string {
	rulesFile := filepath.Join(t.TempDir(), "rules.yaml")
	noError(t, os.WriteFile(rulesFile, []byte(failingRule), 0o600))

	addresses := map[string][]string{}
	for service, flags := range map[string][]string{
		"watcher":  {"--demo", "--cluster", "demo"},
		"archiver": {"--database-url", testenv.Postgres(t), "--scrape-interval", "4s"},
		"notifier": {"--rules", rulesFile},
	} {
		for range 2 {
			address := testenv.FreeAddr(t)
			addresses[service] = append(addresses[service], address)
			testenv.Start(t, append([]string{service, "--nats-url", natsURL, "--listen", address}, flags...)...)
		}
	}
	return addresses
}

// publishSetbacks has a task of the cluster "prod" be interrupted, and then fail.
func publishSetbacks(t *testing.T, natsURL string) {
	conn := must(nats.Connect(natsURL))(t)
	defer conn.Close()
	for _, eventType := range []events.Type{events.TaskInterrupted, events.TaskFailed} {
		data := eventstest.Sample(eventType).Data
		data.Cluster = "prod"
		e := events.New(string(eventType), eventType, time.Now(), data)
		must(conn.Request(e.NATSSubject(), must(json.Marshal(e))(t), time.Minute))(t)
	}
}

// legendLabels returns the labels that a legend such as "{{sink}}: {{result}}" shows.
func legendLabels(legend string) []string {
	var labels []string
	for _, match := range regexp.MustCompile(`\{\{(\w+)\}\}`).FindAllStringSubmatch(legend, -1) {
		labels = append(labels, match[1])
	}
	return labels
}

type object = map[string]any

func writeYAML(t *testing.T, dir, name string, content any) string {
	path := filepath.Join(dir, name)
	noError(t, os.WriteFile(path, must(yaml.Marshal(content))(t), 0o600))
	return path
}

// writeRuleFile writes the shipped rules as the Prometheus Operator would.
func writeRuleFile(t *testing.T, dir string) string {
	var resource struct{ Spec any }
	noError(t, yaml.Unmarshal(must(os.ReadFile(alertRulesFile))(t), &resource))
	return writeYAML(t, dir, "rules.yaml", resource.Spec)
}

func findPrometheus(t *testing.T) (server, promtool string) {
	server, promtool, _ = strings.Cut(must(findTool("prometheus"))(t), "\n")
	return server, promtool
}

// prometheusServer is a running Prometheus.
type prometheusServer struct {
	t       *testing.T
	address string
}

// startPrometheus loads the shipped rules, and scrapes the services under the labels that the PodMonitor gives.
func startPrometheus(t *testing.T, addressesByService map[string][]string) prometheusServer {
	var jobs []object
	for service, addresses := range addressesByService {
		jobs = append(jobs, object{
			"job_name":       "taskwire-" + service,
			"static_configs": []object{{"targets": addresses, "labels": object{"namespace": "taskwire"}}},
		})
	}
	dir := t.TempDir()
	config := writeYAML(t, dir, "prometheus.yaml", object{
		"global":         object{"scrape_interval": "1s"},
		"rule_files":     []string{writeRuleFile(t, dir)},
		"scrape_configs": jobs,
	})

	program, _ := findPrometheus(t)
	address := testenv.FreeAddr(t)
	testenv.StartCmd(t, exec.Command(program,
		"--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address))
	awaitResponse(t, address, "/-/ready", "200")
	return prometheusServer{t: t, address: address}
}

type sample struct {
	Metric map[string]string
	// Value is the time, and then the value as text.
	Value [2]any
}

func (p prometheusServer) query(promQL string) ([]sample, error) {
	form := url.Values{"query": {grafanaVariables.Replace(promQL)}}
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", form)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	var answer struct {
		Error string
		Data  struct{ Result []sample }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return nil, err
	}
	if answer.Error != "" {
		return nil, errors.New(answer.Error)
	}
	return answer.Data.Result, nil
}

// value returns a query's values, like "[2]".
func (p prometheusServer) value(promQL string) string {
	var values []any
	for _, s := range must(p.query(promQL))(p.t) {
		values = append(values, s.Value[1])
	}
	return fmt.Sprint(values)
}

// awaitData waits until a query has a result with some labels. One that needs trouble must only be accepted.
func (p prometheusServer) awaitData(where, promQL string, labels ...string) {
	p.t.Helper()
	testenv.Eventually(p.t, "data for "+where, func() error {
		samples := must(p.query(promQL))(p.t)
		for _, metric := range needTrouble {
			if strings.Contains(promQL, metric) {
				return nil
			}
		}
		if len(samples) == 0 {
			return errors.New("there is none in " + promQL)
		}
		for _, label := range labels {
			if samples[0].Metric[label] == "" {
				return fmt.Errorf("%s gives %v, with no label %s", promQL, samples[0].Metric, label)
			}
		}
		return nil
	})
}
