package deploy

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

func TestOnARealControlPlane(t *testing.T) {
	t.Parallel()
	c := kube.Start(t)
	t.Run("every overlay is accepted as restricted", func(t *testing.T) { testOverlays(t, c) })
	c.AddNode(t, "node-1", nil)
	t.Run("the watcher's own token", func(t *testing.T) {
		t.Run("cluster-wide", func(t *testing.T) { t.Parallel(); testClusterWide(t, c) })
		t.Run("in one namespace", func(t *testing.T) { t.Parallel(); testOneNamespace(t, c) })
	})
}

// apply fails on a warning too, which is all that Pod Security says of a Deployment.
func apply(t *testing.T, c *kube.Cluster, yaml []byte, flags ...string) {
	t.Helper()
	cmd := exec.Command(must(kubectl())(t), append([]string{
		"--kubeconfig", c.Kubeconfig, "--cache-dir", t.TempDir(), "--warnings-as-errors", "apply", "--server-side", "--filename", "-",
	}, flags...)...)
	cmd.Stdin = bytes.NewReader(yaml)
	output(t, cmd)
}

// define adds a custom kind that takes any fields.
func define(t *testing.T, c *kube.Cluster, group, kind string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	apply(t, c, fmt.Appendf(nil, `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "%[1]s.%[2]s"},
		"spec": {"group": %[2]q, "scope": "Namespaced", "names": {"kind": %[3]q, "plural": %[1]q}, "versions": [{"name": "v1", "served": true, "storage": true,
		"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, plural, group, kind))
	testenv.Eventually(t, "the kind "+kind, func() error {
		list, err := c.Client.Discovery().ServerResourcesForGroupVersion(group + "/v1")
		if err == nil && !slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind }) {
			err = fmt.Errorf("only %v", list.APIResources)
		}
		return err
	})
}

func testOverlays(t *testing.T, c *kube.Cluster) {
	define(t, c, "monitoring.coreos.com", "PodMonitor")
	define(t, c, "monitoring.coreos.com", "PrometheusRule")
	installed := render(t, "own-servers")
	must(c.Client.CoreV1().Namespaces().Create(t.Context(), &all[corev1.Namespace](t, installed, "Namespace")[0], metav1.CreateOptions{}))(t)
	c.Namespace(t, "taskwire")
	must(c.Client.CoreV1().ServiceAccounts("taskwire").Create(t.Context(), &all[corev1.ServiceAccount](t, installed, "ServiceAccount")[0], metav1.CreateOptions{}))(t)
	admit := func(spec corev1.PodSpec) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: spec}
		_, err := c.Client.CoreV1().Pods("taskwire").Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	if err := admit(ordinaryPod()); err == nil || !strings.Contains(err.Error(), `violates PodSecurity "restricted`) {
		t.Fatalf("the namespace does not enforce restricted: %v", err)
	}

	extras := slices.DeleteFunc(directories(t, "components"), func(name string) bool { return name == "trial-servers" })
	builds := map[string]manifests{"trial with every component": render(t, "trial", extras...)}
	for _, overlay := range directories(t, "overlays") {
		builds[overlay] = render(t, overlay)
	}
	for name, m := range builds {
		apply(t, c, m.yaml, "--dry-run=server", "--namespace", "taskwire")
		var names []string
		for _, set := range all[appsv1.StatefulSet](t, m, "Deployment", "StatefulSet") {
			names = append(names, strings.TrimPrefix(set.Name, "taskwire-"))
			spec := set.Spec.Template.Spec
			for _, claim := range set.Spec.VolumeClaimTemplates {
				source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
				spec.Volumes = append(spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
			}
			if err := admit(spec); err != nil {
				t.Errorf("%s: a pod of %s: %v", name, set.Name, err)
			}
			if mounts := spec.AutomountServiceAccountToken; (mounts == nil || *mounts) != (set.Name == "taskwire-watcher") {
				t.Errorf("%s: only the watcher may mount a token, and it must: see %s", name, set.Name)
			}
		}
		want := "archiver notifier watcher"
		if name == "further-cluster" {
			want = "watcher"
		} else if strings.HasPrefix(name, "trial") {
			want += " nats postgres"
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s runs %s, want %s", name, got, want)
		}
	}
}

func TestTheWatcherReadsEveryKnownKindAndWritesOnlyItsLease(t *testing.T) {
	t.Parallel()
	for _, overlay := range directories(t, "overlays") {
		var readable []string
		for _, role := range all[rbacv1.Role](t, render(t, overlay), "Role", "ClusterRole") {
			for _, rule := range role.Rules {
				text := fmt.Sprint(rule.APIGroups, rule.Resources, rule.ResourceNames, rule.Verbs)
				switch {
				case text == "[coordination.k8s.io] [leases] [taskwire-watcher] [get update]", text == "[] [pods/log] [] [get]":
				case strings.ContainsAny(text, "*/") || strings.Contains(text, "secrets") || !strings.HasSuffix(text, "[] [get list watch]"):
					t.Errorf("%s: %s grants too much: %s", overlay, role.Name, text)
				}
				for _, resource := range rule.Resources {
					readable = append(readable, resource+"."+rule.APIGroups[0])
				}
			}
		}
		for _, kind := range workloads.Table(nil).Kinds() {
			if plural, _ := meta.UnsafeGuessKindToResource(kind.WithVersion("")); !slices.Contains(readable, plural.GroupResource().String()) {
				t.Errorf("%s: no role reads %s", overlay, kind)
			}
		}
	}
}

func TestTheSingleNamespaceOverlayNeedsNothingClusterWide(t *testing.T) {
	t.Parallel()
	for _, object := range render(t, "single-namespace").objects {
		if kind := object.GetKind(); kind == "Namespace" || strings.HasPrefix(kind, "Cluster") || object.GetNamespace() != "" {
			t.Errorf("it has the %s %s/%s", kind, object.GetNamespace(), object.GetName())
		}
	}
}
