package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

func TestAlertRulesAndDashboardsUseMetricsThatExist(t *testing.T) {
	t.Parallel()
	metrics := registeredMetrics(t)
	runbook := string(must(os.ReadFile("../../docs/operations.md"))(t))

	usedInRules := 0
	for _, rule := range readAlertRules(t) {
		usedInRules += metrics.checkQuery(t, rule.Alert, rule.Expr+rule.Annotations.Summary)
		if !strings.Contains(runbook, "| `"+rule.Alert+"` |") {
			t.Errorf("docs/operations.md does not say what to do about %s", rule.Alert)
		}
	}

	usedInDashboard := 0
	for _, dashboard := range readDashboards(t) {
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				usedInDashboard += metrics.checkQuery(t, panel.Title, target.Expr+target.LegendFormat)
			}
		}
	}

	if usedInRules == 0 || usedInDashboard == 0 {
		t.Error("the rules or the dashboard were read as empty")
	}
}

const alertRulesFile = k8sDir + "components/alert-rules/rules.yaml"

type alertRule struct {
	Alert       string
	Expr        string
	Annotations struct{ Summary string }
}

func readAlertRules(t *testing.T) []alertRule {
	var prometheusRule struct {
		Spec struct {
			Groups []struct{ Rules []alertRule }
		}
	}
	content := must(os.ReadFile(alertRulesFile))(t)
	noError(t, yaml.Unmarshal(content, &prometheusRule))
	var rules []alertRule
	for _, group := range prometheusRule.Spec.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

type dashboard struct {
	Templating struct {
		List []struct{ Name, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

func readDashboards(t *testing.T) []dashboard {
	var dashboards []dashboard
	for _, path := range must(filepath.Glob(k8sDir + "components/dashboard/*.json"))(t) {
		var read dashboard
		noError(t, json.Unmarshal(must(os.ReadFile(path))(t), &read))
		dashboards = append(dashboards, read)
	}
	return dashboards
}

// labelsByMetric has the names of each metric's labels.
type labelsByMetric map[string][]string

var (
	metricName = regexp.MustCompile(`\b(taskwire|process|go)_\w+`)

	// labelUse matches `by (a, b)`, `a="x"`, and `{{a}}` or `{{ $labels.a }}`, with one group for each form.
	labelUse = regexp.MustCompile(`by \(([^)]*)\)|(\w+)[=!]~?"|\{\{ ?(?:\$labels\.)?(\w+)`)

	// scrapeLabels are those that Prometheus adds to every metric under the PodMonitor.
	scrapeLabels = []string{"namespace", "job"}
)

// checkQuery checks that the metrics in a PromQL query exist, and that they have the labels that it uses. A summary
// or a legend may follow the query. It returns how many metrics it found.
func (m labelsByMetric) checkQuery(t *testing.T, where, query string) int {
	t.Helper()
	names := metricName.FindAllString(query, -1)
	knownLabels := slices.Clone(scrapeLabels)
	for _, name := range names {
		labels, exists := m[name]
		if !exists {
			t.Errorf("%s: no service has the metric %s", where, name)
		}
		knownLabels = append(knownLabels, labels...)
	}

	for _, match := range labelUse.FindAllStringSubmatch(query, -1) {
		usedLabels := strings.Join(match[1:], "") // All groups but one are empty.
		for label := range strings.SplitSeq(usedLabels, ", ") {
			if !slices.Contains(knownLabels, label) {
				t.Errorf("%s: its metrics have no label %s", where, label)
			}
		}
	}
	return len(names)
}

// registeredMetrics runs the three services in this process, and returns the metrics that they register. A scrape
// would miss some, because a counter with labels is left out of it until it has counted something.
func registeredMetrics(t *testing.T) labelsByMetric {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	readinessChecks := make(chan func() error, 16)
	env := services.Env{
		Metrics: registry,
		Ready:   func(check func() error) { readinessChecks <- check },
	}
	nats := services.NATS{URL: testenv.NATS(t).URL()}
	database := testenv.Postgres(t)

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	start := func(run func() error) {
		running.Go(func() {
			if err := run(); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		})
		testenv.Eventually(t, "a service to start", func() error {
			if len(readinessChecks) == 0 {
				return errors.New("it has no readiness check yet")
			}
			return nil
		})
		testenv.Eventually(t, "a service to be ready", <-readinessChecks)
	}
	start(func() error { return watcher.Run(ctx, watcher.Config{Env: env, NATS: nats, Demo: true}) })
	start(func() error { return archiver.Run(ctx, archiver.Config{Env: env, NATS: nats, DatabaseURL: database}) })
	start(func() error { return notifier.Run(ctx, notifier.Config{Env: env, NATS: nats}) })

	return describe(registry)
}

// descText finds the name and the labels in the text of a prometheus.Desc, which has no other way to read them.
var descText = regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*?)\}`)

func describe(registry *prometheus.Registry) labelsByMetric {
	descs := make(chan *prometheus.Desc, 1000)
	registry.Describe(descs)
	close(descs)

	metrics := labelsByMetric{}
	for desc := range descs {
		match := descText.FindStringSubmatch(desc.String())
		name, labels := match[1], match[2]
		metrics[name] = strings.Split(labels, ",")
	}
	return metrics
}
