package watcher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// Finding is the result of trying one thing. Err is nil if it works.
type Finding struct {
	What string
	Err  error
	// Optional says that the watcher is expected to do without it.
	Optional bool
}

// Needs is what the watcher does in NATS. With settings that Check refuses, it is only to read.
func Needs(cfg Config) journal.Needs {
	var needs journal.Needs
	watchers, _ := newWatchers(cfg)
	for _, w := range watchers {
		needs.Roles = append(needs.Roles, w.role())
		publishes := func(namespaces []string, kinds ...events.Kind) {
			for _, namespace := range namespaces {
				for _, kind := range kinds {
					needs.Events = append(needs.Events, events.Filter{Cluster: w.cfg.Cluster, Namespace: namespace, Kind: kind}.Subject())
				}
			}
		}
		watched, clusterWide := []string{""}, []string{events.ClusterWide}
		everywhere := watched
		if len(w.cfg.Namespaces) > 0 {
			watched, everywhere = w.cfg.Namespaces, slices.Concat(w.cfg.Namespaces, clusterWide)
		}
		publishes(clusterWide, events.KindWatcher, events.KindNode)
		publishes(watched, events.KindPod, events.KindTask)
		publishes(everywhere, events.KindEvent)
		if cfg.LogLines > 0 {
			publishes(watched, events.KindLog)
		}
		if cfg.Services {
			publishes(watched, events.KindService)
		}
		if len(cfg.Resources) > 0 {
			publishes(everywhere, events.KindResource)
		}
	}
	return needs
}

// Check validates the settings, and tries each cluster's connection and every
// permission that the watcher uses there. It does not wait for a server.
func Check(ctx context.Context, cfg Config) []Finding {
	watchers, err := newWatchers(cfg)
	if err != nil {
		return []Finding{{What: "the watcher's settings", Err: err}}
	}
	var findings []Finding
	for _, w := range watchers {
		findings = append(findings, w.check(ctx)...)
	}
	return findings
}

func (w *watcher) check(ctx context.Context) []Finding {
	cfg := w.cfg
	c, err := cluster.Open(cfg.Kubeconfig, cfg.Context)
	if err != nil {
		return []Finding{{What: "the kubeconfig", Err: err}}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err = c.Client.Discovery().RESTClient().Get().AbsPath("/version").Timeout(5 * time.Second).Do(ctx).Error()
	findings := []Finding{{What: "the API server at " + c.Server, Err: err}}
	if err != nil {
		return findings
	}
	kinds, unknown := w.kinds(ctx, c)
	for _, name := range unknown {
		findings = append(findings, Finding{What: "--resources", Optional: true,
			Err: fmt.Errorf("the cluster has no %s yet: name a kind as kubectl api-resources does", name)})
	}
	for _, r := range kinds {
		for _, namespace := range r.Namespaces(cfg.Namespaces) {
			on := authorizationv1.ResourceAttributes{Namespace: namespace, Group: r.Kind.Group, Resource: r.Name}
			finding := may(ctx, c, on, "get", "list", "watch")
			// Whoever has only some namespaces is seldom given the cluster's nodes.
			if finding.Err != nil && len(cfg.Namespaces) > 0 && !r.Namespaced && !r.Custom {
				finding.Err, finding.Optional = fmt.Errorf("%w; with --namespaces, the watcher goes on without them", finding.Err), true
			}
			findings = append(findings, finding)
			if on.Subresource = "log"; r.String() == "pods" && cfg.LogLines > 0 {
				findings = append(findings, may(ctx, c, on, "get"))
			}
		}
	}
	if !cfg.NoLease {
		findings = append(findings, w.checkLease(ctx, c))
	}
	return findings
}

// kinds returns what the watcher would read from the start, and the names in Resources that the cluster lacks.
func (w *watcher) kinds(ctx context.Context, c *cluster.Cluster) (kinds []cluster.Resource, unknown []string) {
	scope := w.scope()
	found, _ := c.Discover(ctx, func(group string) bool { // A group that does not answer is not watched either.
		return len(scope.Resources) > 0 || slices.ContainsFunc(scope.Kinds, func(kind schema.GroupKind) bool { return kind.Group == group })
	})
	kinds = c.Builtin(scope.Services)
	for _, r := range found {
		if slices.Contains(scope.Kinds, r.Kind) {
			kinds = append(kinds, r)
		}
	}
	for _, name := range scope.Resources {
		if i := slices.IndexFunc(found, func(r cluster.Resource) bool {
			return strings.EqualFold(name, r.String()) || strings.EqualFold(name, r.Name) || strings.EqualFold(name, r.Kind.String())
		}); i >= 0 {
			kinds = append(kinds, found[i])
		} else {
			unknown = append(unknown, name)
		}
	}
	return kinds, unknown
}

// checkLease asks for the right to create the Lease only if it is not there.
func (w *watcher) checkLease(ctx context.Context, c *cluster.Cluster) Finding {
	on := authorizationv1.ResourceAttributes{
		Namespace: cmp.Or(w.cfg.LeaseNamespace, c.Namespace, "default"), Group: "coordination.k8s.io", Resource: "leases", Name: w.cfg.LeaseName,
	}
	if _, err := c.Client.CoordinationV1().Leases(on.Namespace).Get(ctx, on.Name, metav1.GetOptions{}); err == nil {
		return may(ctx, c, on, "get", "update")
	}
	return may(ctx, c, on, "get", "create", "update")
}

// may asks the API server whether we have some verbs on a resource.
func may(ctx context.Context, c *cluster.Cluster, on authorizationv1.ResourceAttributes, verbs ...string) Finding {
	resource := strings.Trim(on.Resource+"."+on.Group, ".")
	if on.Subresource != "" {
		resource += "/" + on.Subresource
	}
	if on.Name != "" {
		resource += " " + on.Name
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
			finding.Err = fmt.Errorf("cannot ask: %w", err)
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
