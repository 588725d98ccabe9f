package deploy

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	rbacv1 "k8s.io/api/rbac/v1"
)

// These tests keep the Helm chart and deploy/k8s the same.

var update = flag.Bool("update", false, "copy files of deploy/k8s into the Helm chart")

// A chart cannot read a file outside its directory, so it has copies of those that it shares with deploy/k8s.
func TestTheChartHasCopiesOfTheSharedFiles(t *testing.T) {
	const generatedDir = chartDir + "generated"
	sourceByCopy := map[string]string{
		"rbac.yaml":        k8sDir + "base/rbac.yaml",
		"nats.conf":        k8sDir + "components/trial-servers/nats.conf",
		"pod-monitor.yaml": k8sDir + "components/pod-monitor/pod-monitor.yaml",
		"alert-rules.yaml": k8sDir + "components/alert-rules/rules.yaml",
	}
	for _, dashboard := range must(filepath.Glob(k8sDir + "components/dashboard/*.json"))(t) {
		sourceByCopy["dashboards/"+filepath.Base(dashboard)] = dashboard
	}

	if *update {
		noError(t, os.RemoveAll(generatedDir))
		noError(t, os.MkdirAll(filepath.Join(generatedDir, "dashboards"), 0o755))
	}
	for name, source := range sourceByCopy {
		path := filepath.Join(generatedDir, name)
		want := must(os.ReadFile(source))(t)
		if *update {
			noError(t, os.WriteFile(path, want, 0o644))
		}
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is stale: run go test ./test/deploy -run SharedFiles -update", path)
		}
	}
}

// kustomizeSecrets are the values that name the Secrets which deploy/k8s uses.
const kustomizeSecrets = `
nats: {filesSecret: taskwire-nats, trial: {passwordSecret: {name: taskwire}}}
postgres: {trial: {passwordSecret: {name: taskwire}}}
api: {tokenSecret: {name: taskwire}}
archiver: {filesSecret: taskwire-archiver}
notifier: {envSecret: taskwire-sinks}
`

func TestTheChartGivesWhatEachOverlayDoes(t *testing.T) {
	t.Parallel()
	const (
		ownServers = "nats.urlSecret.name=taskwire,postgres.urlSecret.name=taskwire"
		components = "networkPolicies.enabled=true,monitoring.podMonitor.enabled=true," +
			"monitoring.alertRules.enabled=true,monitoring.dashboards.enabled=true"
	)
	valuesByOverlay := map[string]string{
		"trial":            components,
		"own-servers":      ownServers,
		"single-namespace": ownServers + ",singleNamespace=true",
		"further-cluster":  ownServers + ",watcherOnly=true,settings.cluster=second",
	}

	for _, overlay := range namesIn(t, "overlays") {
		t.Run(overlay, func(t *testing.T) {
			var withComponents []string
			if overlay == "trial" {
				withComponents = componentsBesidesTrialServers(t)
			}
			kustomized := render(t, overlay, withComponents...)
			secrets := writeValues(t, kustomizeSecrets)
			charted := defaultRelease.render(t, "--values", secrets, "--set", valuesByOverlay[overlay])

			if diff := cmp.Diff(grants(t, kustomized), grants(t, charted)); diff != "" {
				t.Errorf("the roles differ (-kustomize +chart):\n%s", diff)
			}
			if diff := cmp.Diff(comparableObjects(t, kustomized), comparableObjects(t, charted)); diff != "" {
				t.Errorf("the objects differ (-kustomize +chart):\n%s", diff)
			}
		})
	}
}

// grants lists what the roles allow. The chart divides that among its roles in another way, so that two releases do
// not share one.
func grants(t *testing.T, rendered manifests) []string {
	var all []string
	for _, role := range objectsOfKind[rbacv1.ClusterRole](t, rendered, "Role", "ClusterRole") {
		for _, rule := range role.Rules {
			all = append(all, role.Kind+" "+describeRule(rule))
		}
		if role.AggregationRule != nil {
			all = append(all, role.AggregationRule.String())
		}
	}
	slices.Sort(all)
	return all
}

// comparableObjects returns the objects by kind and name, without what may differ between Helm and kustomize. It leaves
// out the roles, which grants covers, and the Namespace, which Helm creates itself.
func comparableObjects(t *testing.T, rendered manifests) map[string]any {
	objects := map[string]any{}
	for _, object := range rendered.objects {
		kind := object.GetKind()
		if kind == "Namespace" || strings.Contains(kind, "Role") {
			continue
		}

		// Only the chart labels these two with their component.
		if kind == "ServiceAccount" || kind == "Lease" {
			object.SetLabels(nil)
		}
		// The settings and the rules are compared by what they say, since kustomize keeps their comments.
		data, _ := object.Object["data"].(map[string]any)
		for name, text := range data {
			if strings.HasSuffix(name, ".yaml") {
				var parsed any
				noError(t, yaml.Unmarshal([]byte(text.(string)), &parsed))
				data[name] = parsed
			}
		}
		objects[fmt.Sprint(kind, " ", normalize(object.GetName()))] = normalize(object.Object)
	}
	return objects
}

var (
	// ignoredKeys are dropped wherever they are.
	ignoredKeys = []string{
		// Helm's own labels, and the chart's way to replace pods.
		"app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "helm.sh/chart", "annotations",
		// The overlay single-namespace leaves this to kubectl.
		"namespace",
		// The chart mentions a Secret only if the values name it, and then the Secret must exist.
		"optional",
	}
	// defaultValues are what Kubernetes fills in. The chart spells them out, since they can be changed.
	defaultValues = map[string]string{"imagePullPolicy": "IfNotPresent", "type": "ClusterIP"}
	// unorderedLists are compared by the names of their items.
	unorderedLists = []string{"env", "volumes", "volumeMounts"}
	// hashedName matches the name of a ConfigMap to which kustomize has added a hash.
	hashedName = regexp.MustCompile(`^(taskwire-(?:settings|nats))-[a-z0-9]{10}$`)
)

func normalize(node any) any {
	switch node := node.(type) {
	case string:
		return hashedName.ReplaceAllString(node, "$1")
	case []any:
		var items []any
		for _, item := range node {
			items = append(items, normalize(item))
		}
		return items
	case map[string]any:
		return normalizeMap(node)
	default:
		return node
	}
}

func normalizeMap(original map[string]any) map[string]any {
	normalized := maps.Clone(original)
	for key, value := range original {
		defaultValue, hasDefault := defaultValues[key]
		switch {
		case slices.Contains(ignoredKeys, key), hasDefault && value == defaultValue:
			delete(normalized, key)
		case slices.Contains(unorderedLists, key):
			itemByName := map[string]any{}
			for _, item := range value.([]any) {
				itemByName[item.(map[string]any)["name"].(string)] = normalize(item)
			}
			normalized[key] = itemByName
		default:
			normalized[key] = normalize(value)
		}
	}
	return normalized
}
