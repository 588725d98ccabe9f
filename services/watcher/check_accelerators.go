package watcher

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// maxResourceNameLength is what Kubernetes allows: a domain, a slash and a name.
const maxResourceNameLength = 253 + 1 + 63

// checkAccelerators returns a note for each extended resource that nodes offer and the table of accelerators lacks.
func (w *watcher) checkAccelerators(ctx context.Context, c *cluster.Cluster) []Finding {
	nodes := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return c.Client.ListNodes(ctx, opts)
	})
	unknown := map[string]bool{}
	// The error does not matter here: the permission to list nodes has a finding of its own.
	_ = nodes.EachListItem(ctx, metav1.ListOptions{LabelSelector: w.cfg.NodeSelector}, func(item runtime.Object) error {
		for resource, amount := range item.(*corev1.Node).Status.Allocatable {
			if !amount.IsZero() && w.coreConfig.Accelerators.IsUnknown(string(resource)) {
				unknown[text.Line(string(resource), maxResourceNameLength)] = true
			}
		}
		return nil
	})

	var findings []Finding
	for _, resource := range slices.Sorted(maps.Keys(unknown)) {
		findings = append(findings, Finding{
			What: "--accelerators",
			Err: fmt.Errorf("nodes offer %s, which is not counted as an accelerator: "+
				"add it to the table, with ignore: true if it is none", resource),
			Optional: true,
		})
	}
	return findings
}
