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
	demoStack := []string{"compose.yaml"}
	clusterStack := []string{"compose.yaml", "cluster.yaml"}

	for _, files := range [][]string{demoStack, clusterStack} {
		services := composeServices(t, files)
		if len(services) != 5 {
			t.Errorf("%s: %d services, want NATS, Postgres and Taskwire's three", files, len(services))
		}
		for name, service := range services {
			if len(service.Healthcheck.Test) == 0 {
				t.Errorf("%s: %s has no health check", files, name)
			}
			if service.listensOffLoopback() {
				t.Errorf("%s: %s listens off loopback", files, name)
			}
			if strings.HasPrefix(service.Image, "taskwire:") {
				checkSettingsExist(t, service)
			}
		}
	}
}

// composeService is part of what `docker compose config` prints about a service.
type composeService struct {
	Image       string
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	NetworkMode string `json:"network_mode"`
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

// composeServices has Docker Compose merge some files of deploy/compose, and returns the services by name.
func composeServices(t *testing.T, files []string) map[string]composeService {
	t.Helper()
	var args []string
	for _, file := range files {
		path := "../../deploy/compose/" + file
		must(os.ReadFile(path))(t) // This tells `go test` to run the test again when the file changes.
		args = append(args, "--file", path)
	}
	args = append(args, "config", "--format", "json")

	cmd := exec.Command(must(findTool("compose"))(t), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG_DATA=any"}
	var stack struct{ Services map[string]composeService }
	noError(t, json.Unmarshal(output(t, cmd), &stack))
	return stack.Services
}

func (s composeService) listensOffLoopback() bool {
	for _, port := range s.Ports {
		if port.HostIP != "127.0.0.1" {
			return true
		}
	}
	// On the host's network no port is published, so the service's own address decides.
	return s.NetworkMode == "host" && !strings.HasPrefix(s.Environment["TASKWIRE_LISTEN"], "127.0.0.1:")
}

// checkSettingsExist checks that taskwire accepts a service's command, and has a flag for each of its variables.
// Taskwire ignores a variable that matches no flag, so a misspelled one would otherwise go unnoticed.
func checkSettingsExist(t *testing.T, service composeService) {
	t.Helper()
	help := testenv.Start(t, append(service.Command, "--help")...)
	if help.Wait() != exitOK {
		t.Errorf("%s: %s", service.Command, help.Stderr())
	}

	for variable := range service.Environment {
		name, isSetting := strings.CutPrefix(variable, "TASKWIRE_")
		if !isSetting {
			continue
		}
		flag := "--" + strings.ReplaceAll(strings.ToLower(name), "_", "-")
		if !strings.Contains(help.Stdout(), flag+" ") {
			t.Errorf("the %s has no setting %s", service.Command[0], variable)
		}
	}
}
