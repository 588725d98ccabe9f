package watcher

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// checkTimeout bounds all the checks of one cluster.
const checkTimeout = 30 * time.Second

// Finding is the result of trying one thing.
type Finding struct {
	// What names the thing that was tried, such as "get, list, watch pods".
	What string
	// Err is nil if it works.
	Err error
	// Optional says that the watcher is expected to do without it.
	Optional bool
}

// Check validates the settings. For each cluster it then tries the connection, and every permission that the watcher
// uses there. It does not wait for a server that is away.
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
	c, err := cluster.Open(w.cfg.Kubeconfig, w.cfg.Context)
	if err != nil {
		return []Finding{{What: "the kubeconfig", Err: err}}
	}

	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	connection := Finding{What: "the API server at " + c.Server, Err: c.Ping(ctx)}
	findings := []Finding{connection}
	if connection.Err != nil {
		return findings
	}

	resources, unknownNames := w.resourcesAtStart(ctx, c)
	for _, name := range unknownNames {
		findings = append(findings, Finding{
			What:     "--resources",
			Err:      fmt.Errorf("the cluster has no %s yet: name a kind as kubectl api-resources does", name),
			Optional: true,
		})
	}
	for _, resource := range resources {
		for _, namespace := range resource.Namespaces(w.cfg.Namespaces) {
			findings = append(findings, w.checkResource(ctx, c, resource, namespace)...)
		}
	}
	findings = append(findings, w.checkAccelerators(ctx, c)...)
	if !w.cfg.NoLease {
		findings = append(findings, w.checkLease(ctx, c))
	}
	return findings
}

// resourcesAtStart returns what the watcher would read from the start, and the names in --resources that the cluster
// does not have.
func (w *watcher) resourcesAtStart(
	ctx context.Context, c *cluster.Cluster,
) (resources []cluster.Resource, unknownNames []string) {
	scope := w.scope()
	mayHaveWantedKind := func(group string) bool {
		if len(scope.Resources) > 0 {
			return true
		}
		return slices.ContainsFunc(scope.Kinds, func(kind schema.GroupKind) bool { return kind.Group == group })
	}
	// The error does not matter here: an API group that does not answer would not be watched either.
	found, _ := c.Discover(ctx, mayHaveWantedKind)

	resources = c.Builtin(scope.Services)
	for _, resource := range found {
		if slices.Contains(scope.Kinds, resource.Kind) {
			resources = append(resources, resource)
		}
	}
	for _, name := range scope.Resources {
		if resource, ok := cluster.FindByName(found, name); ok {
			resources = append(resources, resource)
		} else {
			unknownNames = append(unknownNames, name)
		}
	}
	return resources, unknownNames
}

// checkResource checks the permissions to read one kind in one namespace. For pods, that includes their logs.
func (w *watcher) checkResource(
	ctx context.Context, c *cluster.Cluster, resource cluster.Resource, namespace string,
) []Finding {
	target := authorizationv1.ResourceAttributes{
		Namespace: namespace,
		Group:     resource.Kind.Group,
		Resource:  resource.Name,
	}
	read := checkPermissions(ctx, c, target, "get", "list", "watch")

	// Whoever is given only some namespaces is seldom allowed to read the cluster's nodes and namespaces.
	isBuiltinClusterWide := !resource.Namespaced && !resource.Custom
	if read.Err != nil && isBuiltinClusterWide && len(w.cfg.Namespaces) > 0 {
		read.Err = fmt.Errorf("%w; with --namespaces, the watcher goes on without them", read.Err)
		read.Optional = true
	}
	if read.Err != nil && resource.Kind == normalize.ClaimKind {
		read.Err = fmt.Errorf("%w; accelerators that pods get through DRA are not counted", read.Err)
		read.Optional = true
	}

	findings := []Finding{read}
	if resource.String() == "pods" && w.cfg.LogLines > 0 {
		target.Subresource = "log"
		findings = append(findings, checkPermissions(ctx, c, target, "get"))
	}
	return findings
}

// checkLease checks the permissions for the Lease. That to create it is needed only if it does not exist yet.
func (w *watcher) checkLease(ctx context.Context, c *cluster.Cluster) Finding {
	target := authorizationv1.ResourceAttributes{
		Namespace: w.leaseNamespace(c),
		Group:     coordinationv1.GroupName,
		Resource:  "leases",
		Name:      w.cfg.LeaseName,
	}
	_, err := c.Client.GetLease(ctx, target.Namespace, target.Name)
	if err != nil {
		return checkPermissions(ctx, c, target, "get", "create", "update")
	}
	return checkPermissions(ctx, c, target, "get", "update")
}

// checkPermissions asks the API server whether we may use some verbs on a resource.
func checkPermissions(
	ctx context.Context, c *cluster.Cluster, target authorizationv1.ResourceAttributes, verbs ...string,
) Finding {
	finding := Finding{What: describePermissions(verbs, target)}

	var denied []string
	for _, verb := range verbs {
		allowed, err := isAllowed(ctx, c, verb, target)
		if err != nil {
			finding.Err = fmt.Errorf("cannot ask: %w", err)
			return finding
		}
		if !allowed {
			denied = append(denied, verb)
		}
	}
	if len(denied) > 0 {
		finding.Err = fmt.Errorf("missing permission: %s", describePermissions(denied, target))
	}
	return finding
}

// isAllowed asks the API server whether we may use one verb on the target.
func isAllowed(
	ctx context.Context, c *cluster.Cluster, verb string, target authorizationv1.ResourceAttributes,
) (bool, error) {
	target.Verb = verb
	if verb == "create" {
		target.Name = "" // A create is authorized before the object's name is known.
	}
	return c.Client.IsAllowed(ctx, target)
}

// describePermissions returns a text such as "list, watch jobs.batch in namespace ml".
func describePermissions(verbs []string, target authorizationv1.ResourceAttributes) string {
	resource := schema.GroupResource{Group: target.Group, Resource: target.Resource}
	text := strings.Join(verbs, ", ") + " " + resource.String()
	if target.Subresource != "" {
		text += "/" + target.Subresource
	}
	if target.Name != "" {
		text += " " + target.Name
	}
	if target.Namespace != "" {
		text += " in namespace " + target.Namespace
	}
	return text
}
