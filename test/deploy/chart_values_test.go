package deploy

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// These tests only read what Helm prints. Those that need a cluster are in chart_install_test.go.

func TestTheChartRefusesAnUnknownKeyAtAnyDepth(t *testing.T) {
	t.Parallel()
	// Helm reports all the mistakes at once.
	values := writeValues(t, `
ingres: {enabled: true}
watcher: {replica: 3}
archiver:
  resources: {limits: {memroy: 1Gi}}
  env: [{name: A, valueFrom: {secretKeyReff: {name: a, key: a}}}]
  sidecars: [{name: proxy, imgae: proxy}]
nats: {trial: {passwordSecret: {secretName: nats}}}
tolerations: [{key: gpu, efect: NoSchedule}]
affinity: {podAntiAfinity: {}}
networkPolicies: {clients: [{namespaceSelector: {matchLables: {a: b}}}]}
settings:
  scheduling-grase: 5m
  workloads: [{kinds: [Sweep.example.com], states: [{is: failed, conditions: Aborted}]}]
rules:
  sinks: [{name: chat, type: slack, url: {envVar: URL}}]
  rules: [{name: retried, disable: true}]
prices: {gpuHours: 2}
api: {groups: [{name: ml, namespase: [ml]}]}
`)
	printed := refusal(t, defaultRelease.command(t, "template", "--values", values))

	for mistyped, right := range map[string]string{
		"ingres": "ingress", "replica": "replicas", "memroy": "memory", "secretKeyReff": "secretKeyRef",
		"imgae": "image", "secretName": "name", "efect": "effect", "podAntiAfinity": "podAntiAffinity",
		"matchLables": "matchLabels", "scheduling-grase": "scheduling-grace", "conditions": "condition",
		"envVar": "env", "disable": "disabled", "gpuHours": "gpuHour", "namespase": "namespaces",
	} {
		for _, key := range []string{mistyped, right} {
			if !regexp.MustCompile(`['"]` + key + `['"]`).MatchString(printed) {
				t.Errorf("the error about %s does not name %s:\n%s", mistyped, key, printed)
			}
		}
	}
}

func TestTheChartRefusesValuesThatCannotWork(t *testing.T) {
	t.Parallel()
	const proxy = "settings.api-proxy-header=X-User,settings.api-proxy-addresses=127.0.0.1"
	for _, test := range []struct{ values, want string }{
		{"watcher.replicas=two", "integer"},
		{"settings.scheduling-grace=120", "scheduling-grace"},
		{"settings.database-url=postgres://db", "database-url"},
		{"api.tokens[0].name=ml,api.tokens[0].secret=a-secret-in-the-values", "sha256"},
		{"settings.cluster=Prod", "use lower-case letters"},
		{"settings.base-path=tools/taskwire", "write it like /tools/taskwire"},
		{"settings.base-path=/tools/../taskwire", "write it like /tools/taskwire"},
		{"settings.retention-bytes=10737418240", "must be under 8 GiB"},
		{"ingress.enabled=true", "like tools.example.com"},
		{"watcherOnly=true,settings.cluster=second", "needs nats.urlSecret.name"},
		{"watcherOnly=true,nats.urlSecret.name=nats", "needs settings.cluster"},
		{"singleNamespace=true,settings.namespaces={ml}", "remove settings.namespaces"},
		{"settings.api-proxy-header=X-User", "go together"},
		{"settings.api-proxy-groups-header=X-Groups", "needs a proxy"},
		{proxy + ",settings.api-proxy-groups-header=X-Groups", "needs api.groups"},
		{proxy + ",api.groups[0].name=ml", "needs settings.api-proxy-groups-header"},
		{proxy + ",settings.api-allow-anonymous=true", "would let anyone read"},
	} {
		printed := refusal(t, defaultRelease.command(t, "template", "--set", test.values))
		if !strings.Contains(printed, test.want) {
			t.Errorf("%s: no %q in: %s", test.values, test.want, printed)
		}
	}
}

func TestEveryReleaseGetsValidNamesOfItsOwn(t *testing.T) {
	t.Parallel()
	const longestStatefulSetName = 52
	long := strings.Repeat("a", 52)
	releases := []string{
		"taskwire", "nats", "a", "a-taskwire", "1", "true", "a.b", "a-b", long[:34], long + "1", long + "2",
	}

	releaseByObject := map[string]string{}
	for _, name := range releases {
		for _, object := range (release{name: name, namespace: "1"}).render(t).objects {
			id := object.GetKind() + " " + object.GetName()
			if other, isTaken := releaseByObject[id]; isTaken {
				t.Errorf("the releases %s and %s both have the %s", other, name, id)
			}
			releaseByObject[id] = name

			if got := object.GetLabels()["app.kubernetes.io/instance"]; got != name {
				t.Errorf("the %s is labelled %q, want %q", id, got, name)
			}
			isBadService := object.GetKind() == "Service" && len(validation.IsDNS1035Label(object.GetName())) > 0
			isBadStatefulSet := object.GetKind() == "StatefulSet" && len(object.GetName()) > longestStatefulSetName
			if isBadService || isBadStatefulSet {
				t.Errorf("the %s has an invalid name", id)
			}
		}
	}
}

func TestAChangedFileReplacesThePodsThatReadIt(t *testing.T) {
	t.Parallel()
	podTemplates := func(flags ...string) map[string]string {
		byName := map[string]string{}
		rendered := defaultRelease.render(t, append([]string{"--values", companyValues}, flags...)...)
		for _, deployment := range objectsOfKind[appsv1.Deployment](t, rendered, "Deployment") {
			byName[strings.TrimPrefix(deployment.Name, "taskwire-")] = deployment.Spec.Template.String()
		}
		return byName
	}

	before := podTemplates()
	for change, want := range map[string]string{
		"settings.stuck-grace=1m":   "watcher archiver notifier",
		"rules.routes[0].name=all":  "notifier",
		"prices.cpuHour=0.04":       "archiver",
		"api.groups[0].name=vision": "archiver",
		"notifier.replicas=1":       "",
	} {
		for service, after := range podTemplates("--set", change) {
			if isReplaced := after != before[service]; isReplaced != strings.Contains(want, service) {
				t.Errorf("%s: the %s is replaced: %t", change, service, isReplaced)
			}
		}
	}
}

func TestTheIngressLeadsThroughTheSidecar(t *testing.T) {
	t.Parallel()
	rendered := defaultRelease.render(t, "--values", companyValues)

	path := objectsOfKind[networkingv1.Ingress](t, rendered, "Ingress")[0].Spec.Rules[0].HTTP.Paths[0]
	service := objectsOfKind[corev1.Service](t, rendered, "Service")[0]
	backend, port := path.Backend.Service, service.Spec.Ports[0]
	if path.Path != "/tools/taskwire" || backend.Name != service.Name || backend.Port.Name != port.Name {
		t.Errorf("the Ingress has %v, and the Service %s has %v", path, service.Name, port)
	}

	var openPorts []string
	for _, policy := range objectsOfKind[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy") {
		for _, rule := range policy.Spec.Ingress {
			openPorts = append(openPorts, rule.Ports[0].Port.String())
		}
	}
	if got := strings.Join(openPorts, " "); got != "proxy" || port.TargetPort.String() != "proxy" {
		t.Errorf("the Service sends to %s, and the policies open %q: want only proxy", &port.TargetPort, got)
	}
}

func TestTheRulesMayBeValuesOrAFile(t *testing.T) {
	t.Parallel()
	const example = "../../examples/rules/teams.yaml"
	text := string(must(os.ReadFile(example))(t))
	rulesFile := func(flags ...string) string {
		rendered := defaultRelease.render(t, flags...)
		for _, configMap := range objectsOfKind[corev1.ConfigMap](t, rendered, "ConfigMap") {
			if configMap.Name == "taskwire-rules" {
				return configMap.Data["rules.yaml"]
			}
		}
		return ""
	}

	if got := rulesFile("--set-file", "rules="+example); got != text {
		t.Errorf("the file became:\n%s", got)
	}
	asValues := writeValues(t, "rules:\n  "+strings.ReplaceAll(text, "\n", "\n  "))
	checkContains(t, rulesFile("--values", asValues), `"on":`, "env: SLACK_BOT_TOKEN")
}

// Tools that apply what `helm template` prints need the same output each time.
func TestTheDocumentedValuesAlwaysRenderTheSame(t *testing.T) {
	t.Parallel()
	page := must(os.ReadFile("../../docs/deploy.md"))(t)
	examples := regexp.MustCompile("(?s)```yaml\n# values.yaml(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("docs/deploy.md has no values")
	}

	// Each example adds to those before it.
	var flags []string
	for _, example := range examples {
		flags = append(flags, "--values", writeValues(t, "#"+string(example[1])))
		first, second := defaultRelease.render(t, flags...), defaultRelease.render(t, flags...)
		if !bytes.Equal(first.yaml, second.yaml) {
			t.Errorf("these values render differently each time: %s", example[1])
		}
	}
}
