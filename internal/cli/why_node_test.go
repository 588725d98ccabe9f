package cli

import (
	"strings"
	"testing"
)

func TestWhyFromFilesExplainsATaskInTheNamespaceNodeButNoNode(t *testing.T) {
	const dump = `{"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Pending"},
		"metadata": {"namespace": "node", "name": "agent", "uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}}`

	if task := explainAsJSON(t, dump, "node/agent", "--from", "-").Task; task.Name != "agent" {
		t.Errorf("the task is %+v", task)
	}
	result := runWhy(dump, "node/gpu-1", "--from", "-")
	if result.status != exitBadUsage || !strings.Contains(result.stderr, "leave out --from") {
		t.Errorf("for a node, %s", result)
	}
}
