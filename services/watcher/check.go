package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// Finding is the result of trying one thing. Err is nil if it works.
type Finding struct {
	What string
	Err  error
}

// Check validates the settings, and tries each cluster's connection and every
// permission that the watcher uses there. It does not wait for a server.
func Check(ctx context.Context, cfg Config) []Finding {
	watchers, err := newWatchers(cfg)
	if err != nil {
		return []Finding{{"the watcher's settings", err}}
	}
	var findings []Finding
	for _, w := range watchers {
		findings = append(findings, w.check(ctx)...)
	}
	return findings
}

func (w *watcher) check(ctx context.Context) []Finding {
	cfg, scope := w.cfg, w.scope()
	c, err := cluster.Open(cfg.Kubeconfig, cfg.Context)
	if err != nil {
		return []Finding{{"the kubeconfig", err}}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err = c.Client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(5 * time.Second).Do(ctx).Error()
	findings := []Finding{{"the API server at " + c.Server, err}}
	if err != nil {
		return findings
	}
	custom, _ := c.Discover(ctx, func(group string) bool {
		return slices.ContainsFunc(scope.Kinds, func(kind schema.GroupKind) bool { return kind.Group == group })
	})
	custom = slices.DeleteFunc(custom, func(r cluster.Resource) bool { return !slices.Contains(scope.Kinds, r.Kind) })
	for _, r := range append(c.Builtin(cfg.Services), custom...) {
		for _, namespace := range r.Namespaces(cfg.Namespaces) {
			on := authorizationv1.ResourceAttributes{Namespace: namespace, Group: r.Kind.Group, Resource: r.Name}
			findings = append(findings, may(ctx, c, on, "get", "list", "watch"))
			if on.Subresource = "log"; r.Name == "pods" && cfg.LogLines > 0 {
				findings = append(findings, may(ctx, c, on, "get"))
			}
		}
	}
	if !cfg.NoLease {
		findings = append(findings, may(ctx, c, authorizationv1.ResourceAttributes{
			Namespace: cmp.Or(cfg.LeaseNamespace, c.Namespace, "default"), Group: "coordination.k8s.io", Resource: "leases", Name: cfg.LeaseName,
		}, "get", "create", "update"))
	}
	return findings
}

// may asks the API server whether we have some verbs on a resource.
func may(ctx context.Context, c *cluster.Cluster, on authorizationv1.ResourceAttributes, verbs ...string) Finding {
	resource := strings.Trim(on.Resource+"."+on.Group, ".")
	if on.Subresource != "" {
		resource += "/" + on.Subresource
	}
	if on.Namespace != "" {
		resource += " in namespace " + on.Namespace
	}
	finding := Finding{What: strings.Join(verbs, ", ") + " " + resource}
	var missing []string
	for _, verb := range verbs {
		asked := on
		if asked.Verb = verb; verb == "create" {
			asked.Name = "" // A create is authorized before its name is known.
		}
		review, err := c.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &asked}}, metav1.CreateOptions{})
		if err != nil {
			finding.Err = errors.Join(errors.New("cannot ask"), err)
			return finding
		}
		if !review.Status.Allowed {
			missing = append(missing, verb)
		}
	}
	if len(missing) > 0 {
		finding.Err = fmt.Errorf("missing permission: %s %s", strings.Join(missing, ", "), resource)
	}
	return finding
}
