package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"os"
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

var (
	metricName = regexp.MustCompile(`\b(taskwire|process|go)_\w+`)
	// labelUse finds "by (a, b)", `a="x"`, "{{a}}" and "{{ $labels.a }}".
	labelUse = regexp.MustCompile(`by \(([^)]*)\)|(\w+)[=!]~?"|\{\{ ?(?:\$labels\.)?(\w+)`)
)

// ofTheScrape are the labels that Prometheus adds under the PodMonitor.
var ofTheScrape = []string{"namespace", "job"}

// registered returns the labels of each metric of the three services. A scrape
// would not do, since it leaves out a counter with labels until it has counted.
func registered(t *testing.T) map[string][]string {
	metrics, nats := prometheus.NewRegistry(), services.NATS{URL: testenv.NATS(t).URL()}
	metrics.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	checks, database := make(chan func() error, 16), testenv.Postgres(t)
	env := services.Env{Metrics: metrics, Ready: func(check func() error) { checks <- check }}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, run := range []func() error{
		func() error { return watcher.Run(ctx, watcher.Config{Env: env, NATS: nats, Demo: true}) },
		func() error { return archiver.Run(ctx, archiver.Config{Env: env, NATS: nats, DatabaseURL: database}) },
		func() error { return notifier.Run(ctx, notifier.Config{Env: env, NATS: nats}) },
	} {
		running.Go(func() {
			if err := run(); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		})
		testenv.Eventually(t, "a service to start", func() error {
			if len(checks) == 0 {
				return errors.New("it has no readiness check yet")
			}
			return nil
		})
		testenv.Eventually(t, "a service to be ready", <-checks)
	}

	described := make(chan *prometheus.Desc, 1000)
	metrics.Describe(described)
	close(described)
	labels, form := map[string][]string{}, regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*?)\}`)
	for desc := range described {
		parts := form.FindStringSubmatch(desc.String())
		labels[parts[1]] = strings.Split(parts[2], ",")
	}
	return labels
}

func TestAlertRulesAndTheDashboardUseMetricsThatExist(t *testing.T) {
	t.Parallel()
	var rules struct {
		Spec struct {
			Groups []struct {
				Rules []struct {
					Alert, Expr string
					Annotations struct{ Summary string }
				}
			}
		}
	}
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must(0, yaml.Unmarshal(must(os.ReadFile(k8s+"components/alert-rules/rules.yaml"))(t), &rules))(t)
	must(0, json.Unmarshal(must(os.ReadFile(k8s+"components/dashboard/taskwire.json"))(t), &dashboard))(t)

	metrics, judged := registered(t), 0
	judge := func(where, query string) {
		known := slices.Clone(ofTheScrape)
		for _, name := range metricName.FindAllString(query, -1) {
			labels, exists := metrics[name]
			if judged++; !exists {
				t.Errorf("%s: no service has the metric %s", where, name)
			}
			known = append(known, labels...)
		}
		for _, use := range labelUse.FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(use[1]+use[2]+use[3], ", ") {
				if !slices.Contains(known, label) {
					t.Errorf("%s: its metrics have no label %s", where, label)
				}
			}
		}
	}
	manual := string(must(os.ReadFile("../../docs/operations.md"))(t))
	for _, rule := range rules.Spec.Groups[0].Rules {
		judge(rule.Alert, rule.Expr+rule.Annotations.Summary)
		if !strings.Contains(manual, "| `"+rule.Alert+"` |") {
			t.Errorf("docs/operations.md does not say what to do about %s", rule.Alert)
		}
	}
	inRules := judged
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			judge(panel.Title, target.Expr+target.LegendFormat)
		}
	}
	if inRules == 0 || judged == inRules {
		t.Error("the rules or the dashboard were read as empty")
	}
}
