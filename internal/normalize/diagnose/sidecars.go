package diagnose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/pkg/events"
)

// sidecarProduct matches the names that well-known sidecars have. It leaves out words that a
// workload's own container may have, such as "agent" by itself. It is anchored as a whole, which
// makes it several times faster, and it runs for every change of every pod.
var sidecarProduct = regexp.MustCompile(`^(` + strings.Join([]string{
	// Service meshes.
	`envoy|consul-(dataplane|connect)|daprd$|aws-appmesh`,
	// Agents for secrets, logs, metrics and traces.
	`(vault|datadog|jaeger|cloudwatch|grafana|log|logging|monitoring)-agent$`,
	`(fluent-?bit|fluentd|filebeat|promtail|vector|telegraf|otc-container|xray-daemon)$`,
	`(otel|opentelemetry|logs?)-(collector|shipper|forwarder)$`,
	`(metrics|prometheus|statsd|dcgm)-exporter$`,
}, "|") + `)`)

// IsSidecarName reports whether a container's name shows that it only serves the others, and so
// runs for as long as its pod does.
func IsSidecarName(name string) bool {
	return strings.Contains(name, "sidecar") || strings.HasSuffix(name, "proxy") || sidecarProduct.MatchString(name)
}

// MarkSidecars sets ActsAsSidecar in a pod's containers. It marks none if that would leave
// no container to do the pod's work.
func MarkSidecars(pod *events.Pod) {
	if len(pod.Containers) < 2 {
		return
	}
	doesWork := func(c events.Container) bool { return isMain(&c) && !IsSidecarName(c.Name) }
	if !slices.ContainsFunc(pod.Containers, doesWork) {
		return
	}
	for i := range pod.Containers {
		c := &pod.Containers[i]
		c.ActsAsSidecar = isMain(c) && !doesWork(*c)
	}
}

// sidecarHoldingPod returns the name of a sidecar that is all that still runs in a pod, or "".
func sidecarHoldingPod(pod *events.Pod) string {
	name := ""
	for i := range pod.Containers {
		c := &pod.Containers[i]
		switch {
		case c.ActsAsSidecar && c.State == events.ContainerRunning:
			name = c.Name
		case isMain(c) && !c.ActsAsSidecar && !isDone(pod, c):
			return ""
		}
	}
	return name
}
