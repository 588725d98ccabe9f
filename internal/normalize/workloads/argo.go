package workloads

// An Argo Workflow is a tree of steps, and its status has a node for each try of each of
// them. A table of paths cannot read that, so this file does.

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ArgoNodeName is the annotation that gives a pod's place in its Workflow, as in
// "etl.index(2)" for the third try of the step index.
const ArgoNodeName = "workflows.argoproj.io/node-name"

var argoWorkflow = schema.GroupKind{Group: "argoproj.io", Kind: "Workflow"}

// tryNumber is what Argo adds to the name of a step that has a retry strategy. An item of
// a loop has its value too, as in "(0:x)".
var tryNumber = regexp.MustCompile(`\(\d+\)`)

// ArgoStep returns the name that all the tries of a node share. retries says that the
// step, or a template around it, has a retry strategy.
func ArgoStep(nodeName string) (step string, retries bool) {
	step = tryNumber.ReplaceAllString(nodeName, "")
	return step, step != nodeName
}

// IsArgoExitHandler reports whether a step runs after the outcome has been decided.
func IsArgoExitHandler(step string) bool {
	return strings.Contains(step, ".onExit") || strings.Contains(step, ".hooks.")
}

// argoNode is one of the values in a Workflow's status.nodes.
type argoNode struct {
	name, nodeType, phase, finishedAt string
	children                          []any
}

func (n argoNode) failed() bool { return n.phase == "Failed" || n.phase == "Error" }

// failedArgoStep returns the step that failed a Workflow. It is empty if the status does not
// show one, as when the nodes of a large Workflow are compressed.
func failedArgoStep(object map[string]any) string {
	nodes := readArgoNodes(object)

	// A try does not count if it, or a try of a template around it, was followed by another.
	retried := map[string]bool{}
	for _, node := range nodes {
		if node.nodeType != "Retry" {
			continue
		}
		for _, child := range node.children {
			name := nodes[Text(child, ".")].name
			retried[name] = name != lastTryOf(node, nodes)
		}
	}

	var candidates []argoNode
	for _, node := range nodes {
		if node.nodeType != "Pod" || !node.failed() || IsArgoExitHandler(node.name) {
			continue
		}
		if !isWithinRetriedTry(node.name, retried) && !ledToMoreWork(node, nodes) {
			candidates = append(candidates, node)
		}
	}
	if len(candidates) == 0 {
		return ""
	}

	first := slices.MinFunc(candidates, func(a, b argoNode) int {
		return cmp.Or(cmp.Compare(a.finishedAt, b.finishedAt), cmp.Compare(a.name, b.name))
	})
	step, _ := ArgoStep(first.name)
	return step
}

// readArgoNodes returns a Workflow's nodes by id.
func readArgoNodes(object map[string]any) map[string]argoNode {
	status, _ := object["status"].(map[string]any)
	values, _ := status["nodes"].(map[string]any)
	nodes := make(map[string]argoNode, len(values))
	for id, value := range values {
		nodes[id] = argoNode{
			name:       Text(value, "name"),
			nodeType:   Text(value, "type"),
			phase:      Text(value, "phase"),
			finishedAt: Text(value, "finishedAt"),
			children:   valuesAt(value, "children.*"),
		}
	}
	return nodes
}

// lastTryOf returns the name of a Retry node's last try. Its children are its tries in
// order, and may be followed by hooks.
func lastTryOf(retry argoNode, nodes map[string]argoNode) string {
	for _, child := range slices.Backward(retry.children) {
		name := nodes[Text(child, ".")].name
		if strings.HasPrefix(name, retry.name+"(") {
			return name
		}
	}
	return ""
}

// isWithinRetriedTry looks up each part of a name that ends with the number of a try.
func isWithinRetriedTry(name string, retried map[string]bool) bool {
	for _, position := range tryNumber.FindAllStringIndex(name, -1) {
		if retried[name[:position[1]]] {
			return true
		}
	}
	return false
}

// ledToMoreWork reports whether a step ran after a failed one that it depends on. The
// Workflow was then told to continue on that failure.
func ledToMoreWork(failed argoNode, nodes map[string]argoNode) bool {
	return slices.ContainsFunc(failed.children, func(id any) bool {
		child := nodes[Text(id, ".")]
		ran := child.phase != "" && child.phase != "Omitted" && child.phase != "Skipped"
		return ran && !IsArgoExitHandler(child.name)
	})
}
