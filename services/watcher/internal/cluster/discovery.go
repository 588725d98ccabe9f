package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// coreGroup is the API group with no name, which has pods and nodes. The server leaves it out of /apis.
var coreGroup = metav1.APIGroup{
	PreferredVersion: metav1.GroupVersionForDiscovery{GroupVersion: "v1", Version: "v1"},
}

// Discover returns the kinds that can be watched in the API groups that match. Each kind comes once, in its group's
// preferred version if that has it. If a group does not answer, Discover returns the error along with the kinds that
// it did find.
func (c *Cluster) Discover(ctx context.Context, match func(group string) bool) ([]Resource, error) {
	var served metav1.APIGroupList
	if err := c.getJSON(ctx, "/apis", &served); err != nil {
		return nil, err
	}

	var found []Resource
	var lastErr error
	for _, group := range append([]metav1.APIGroup{coreGroup}, served.Groups...) {
		if !match(group.Name) {
			continue
		}
		for _, version := range preferredFirst(group) {
			resources, err := c.discoverVersion(ctx, group.Name, version)
			if err != nil && !apierrors.IsNotFound(err) {
				lastErr = err
			}
			found = appendNewKinds(found, resources)
		}
	}
	return found, lastErr
}

func preferredFirst(group metav1.APIGroup) []metav1.GroupVersionForDiscovery {
	versions := append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...)
	return slices.Compact(versions)
}

// discoverVersion returns the kinds that can be watched in one version of an API group.
func (c *Cluster) discoverVersion(
	ctx context.Context, group string, version metav1.GroupVersionForDiscovery,
) ([]Resource, error) {
	path := "/apis/" + version.GroupVersion
	if group == coreGroup.Name {
		path = "/api/v1"
	}
	var list metav1.APIResourceList
	err := c.getJSON(ctx, path, &list)

	var resources []Resource
	for _, served := range list.APIResources {
		isSubresource := strings.Contains(served.Name, "/") // such as pods/log
		if !isSubresource && slices.Contains(served.Verbs, "watch") {
			resources = append(resources, c.customResource(group, version.Version, served))
		}
	}
	return resources, err
}

// appendNewKinds appends those of the candidates whose kind has not been found yet.
func appendNewKinds(found, candidates []Resource) []Resource {
	for _, candidate := range candidates {
		if _, known := FindByKind(found, candidate.Kind); !known {
			found = append(found, candidate)
		}
	}
	return found
}

func (c *Cluster) getJSON(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	body, err := c.get(path).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx).Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
