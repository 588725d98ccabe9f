package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	cfg, core, err := cfg.checked()
	if err != nil {
		return []Finding{{"the watcher's settings", err}}
	}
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
	_ = core
	for _, r := range c.Builtin() {
		namespaces := cfg.Namespaces
		if len(namespaces) == 0 || !r.Namespaced {
			namespaces = []string{""}
		}
		for _, namespace := range namespaces {
			findings = append(findings, may(ctx, c, authorizationv1.ResourceAttributes{Namespace: namespace, Group: r.Kind.Group, Resource: r.Name}, "get", "list", "watch"))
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
