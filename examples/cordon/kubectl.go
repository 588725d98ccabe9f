package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// kubectlTimeout limits one run of kubectl.
const kubectlTimeout = time.Minute

// node is as much of a Kubernetes Node as this program reads.
type node struct {
	Metadata struct {
		Name              string
		ResourceVersion   string
		CreationTimestamp time.Time
		Annotations       map[string]string
	}
	Spec struct {
		Unschedulable bool
	}
}

func listNodes(ctx context.Context) ([]node, error) {
	output, err := kubectl(ctx, "get", "nodes", "--output=json")
	if err != nil {
		return nil, err
	}
	var list struct{ Items []node }
	err = json.Unmarshal(output, &list)
	return list.Items, err
}

// markAndCordon sets the annotation and the cordon in one write. The resourceVersion makes
// that fail if anyone has changed the node since it was read.
func markAndCordon(ctx context.Context, n node, alertID string) error {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{
			"resourceVersion": n.Metadata.ResourceVersion,
			"annotations":     map[string]string{handledAnnotation: alertID},
		},
		"spec": map[string]any{"unschedulable": true},
	})
	if err != nil {
		return err
	}
	_, err = kubectl(ctx, "patch", "node", n.Metadata.Name, "--type=merge", "--patch", string(patch))
	return err
}

// kubectl runs kubectl and returns its output. Its own errors go to standard error.
func kubectl(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, kubectlTimeout)
	defer cancel()

	cmd := exec.CommandContext(ctx, "kubectl", args...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("kubectl %s: %w: it needs the permissions in role.yaml", args[0], err)
	}
	return output, nil
}
