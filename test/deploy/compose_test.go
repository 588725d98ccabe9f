package deploy

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

func TestComposeAcceptsBothStacks(t *testing.T) {
	t.Parallel()
	for _, files := range [][]string{{"compose.yaml"}, {"compose.yaml", "cluster.yaml"}} {
		cmd := exec.Command(must(tool("compose"))(t))
		for _, file := range files {
			must(os.ReadFile("../../deploy/compose/" + file))(t) // So that a change reruns the test.
			cmd.Args = append(cmd.Args, "--file", "../../deploy/compose/"+file)
		}
		cmd.Args = append(cmd.Args, "config", "--format", "json")
		cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG_DATA=any"}
		var stack struct {
			Services map[string]struct {
				Image       string
				Command     []string
				Environment map[string]string
				Healthcheck struct{ Test []string }
				Ports       []struct {
					HostIP string `json:"host_ip"`
				}
				NetworkMode string `json:"network_mode"`
			}
		}
		must(0, json.Unmarshal(output(t, cmd), &stack))(t)
		if len(stack.Services) != 5 {
			t.Errorf("%s: %d services", files, len(stack.Services))
		}
		for name, service := range stack.Services {
			if len(service.Healthcheck.Test) == 0 {
				t.Errorf("%s: %s has no health check", files, name)
			}
			exposed := service.NetworkMode == "host" && !strings.HasPrefix(service.Environment["TASKWIRE_LISTEN"], "127.0.0.1:")
			for _, port := range service.Ports {
				exposed = exposed || port.HostIP != "127.0.0.1"
			}
			if exposed {
				t.Errorf("%s: %s listens off loopback", files, name)
			}
			if strings.HasPrefix(service.Image, "taskwire:") {
				wantKnownSettings(t, service.Command, service.Environment)
			}
		}
	}
}

// wantKnownSettings is needed because a variable that names no flag is ignored.
func wantKnownSettings(t *testing.T, command []string, env map[string]string) {
	t.Helper()
	help := testenv.Start(t, append(command, "--help")...)
	if help.Wait() != 0 {
		t.Errorf("%s: %s", command, help.Stderr())
	}
	for variable := range env {
		if name, ours := strings.CutPrefix(variable, "TASKWIRE_"); ours && !strings.Contains(help.Stdout(), "--"+strings.ReplaceAll(strings.ToLower(name), "_", "-")+" ") {
			t.Errorf("the %s has no setting %s", command[0], variable)
		}
	}
}
