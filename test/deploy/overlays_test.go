package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/taskwire/taskwire/internal/normalize/workloads"
)

// These tests only read what kustomize prints. Those that need a cluster are in control_plane_test.go.

func TestTheWatcherReadsEveryKnownKindAndWritesOnlyItsLease(t *testing.T) {
	t.Parallel()
	for _, overlay := range namesIn(t, "overlays") {
		var readable []string
		for _, role := range objectsOfKind[rbacv1.Role](t, render(t, overlay), "Role", "ClusterRole") {
			for _, rule := range role.Rules {
				if grantsTooMuch(rule) {
					t.Errorf("%s: %s grants too much: %s", overlay, role.Name, describeRule(rule))
				}
				for _, resource := range rule.Resources {
					readable = append(readable, resource+"."+rule.APIGroups[0])
				}
			}
		}

		for _, kind := range workloads.Table(nil).Kinds() {
			resource, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
			if !slices.Contains(readable, resource.GroupResource().String()) {
				t.Errorf("%s: no role reads %s", overlay, kind)
			}
		}
	}
}

// describeRule prints a rule as "[groups] [resources] [names] [verbs]".
func describeRule(rule rbacv1.PolicyRule) string {
	return fmt.Sprint(rule.APIGroups, rule.Resources, rule.ResourceNames, rule.Verbs)
}

// grantsTooMuch reports whether a rule allows more than holding the watcher's Lease, reading logs, or reading named
// resources other than Secrets.
func grantsTooMuch(rule rbacv1.PolicyRule) bool {
	const (
		holdsOwnLease = "[coordination.k8s.io] [leases] [taskwire-watcher] [get update]"
		readsLogs     = "[] [pods/log] [] [get]"
	)
	text := describeRule(rule)
	if text == holdsOwnLease || text == readsLogs {
		return false
	}

	hasWildcardOrSubresource := strings.ContainsAny(text, "*/")
	onlyReads := strings.HasSuffix(text, "[] [get list watch]")
	return hasWildcardOrSubresource || strings.Contains(text, "secrets") || !onlyReads
}

func TestTheSingleNamespaceOverlayNeedsNothingClusterWide(t *testing.T) {
	t.Parallel()
	for _, object := range render(t, "single-namespace").objects {
		kind := object.GetKind()
		isClusterScoped := kind == "Namespace" || strings.HasPrefix(kind, "Cluster")
		// The user chooses the namespace with kubectl's -n, so no object may name one.
		if isClusterScoped || object.GetNamespace() != "" {
			t.Errorf("the overlay has the %s %s/%s", kind, object.GetNamespace(), object.GetName())
		}
	}
}
