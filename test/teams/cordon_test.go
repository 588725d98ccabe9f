package teams

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

// cordonRig is an API server with ten nodes, on which the cordon example has just the role of its manifest.
type cordonRig struct {
	*client
	cluster     *kube.Cluster
	binary      string
	kubectlPath string
	cacheDir    string
	// kubeconfig logs in as the manifest's ServiceAccount.
	kubeconfig string
}

func TestCordon(t *testing.T) {
	t.Parallel()
	const subscription = "cordon-prod"
	r := startCordonRig(t)

	// Without -apply it only prints. Its subscription begins at a moment that the test cannot see.
	process := r.start()
	testenv.Eventually(t, "it to print", func() error {
		r.publish(suspectAlert("prod", "n0", time.Now()))
		if !strings.HasPrefix(process.Stdout(), "n0: would be cordoned with -apply\n") {
			return fmt.Errorf("it printed %q", process.Stdout())
		}
		return nil
	})
	process.Kill()
	r.wantCordoned("")

	// It cordons only for a fresh suspect-node alert about a node that its own cluster still has.
	process = r.start("-apply")
	r.awaitIdle(subscription)
	otherRule := suspectAlert("prod", "n5", time.Now())
	otherRule.Data.Alert.Rule = "node-lost"
	r.kubectl("cordon", "n1") // A person's cordon counts towards the limit of three.
	r.publish(
		otherRule,
		suspectAlert("staging", "n6", time.Now()),
		suspectAlert("prod", "n7", time.Now().Add(-time.Hour)),
		suspectAlert("prod", "n8", time.Now().Add(-9*time.Minute)), // This is from before the node was created.
		suspectAlert("prod", "gone", time.Now()),
		suspectAlert("prod", "n0", time.Now()),
		suspectAlert("prod", "n1", time.Now()),
		suspectAlert("prod", "n2", time.Now()),
		suspectAlert("prod", "n3", time.Now()),
	)
	awaitText(t, "its output", `n8: left alone, since the node that was suspect is gone
gone: left alone, since the node that was suspect is gone
n0: cordoned
n1: cordoned already
n2: cordoned
n3: left alone, since at most 3 of the 10 nodes may be cordoned
`, process.Stdout)
	r.wantCordoned("n0 n1 n2")

	// After a restart every alert comes again, and the limit still holds.
	r.killAndRewind(process, subscription)
	process = r.start("-apply")
	r.awaitIdle(subscription)
	r.wantCordoned("n0 n1 n2")

	// What a person uncordons stays so, whoever cordoned it, through repeats and new alerts. That makes room for n3.
	r.killAndRewind(process, subscription)
	r.kubectl("uncordon", "n0", "n1")
	r.publish(suspectAlert("prod", "n0", time.Now()))
	r.start("-apply")
	r.awaitIdle(subscription)
	r.wantCordoned("n2 n3")
}

func startCordonRig(t *testing.T) *cordonRig {
	r := &cordonRig{
		client:      startServerWithStream(t),
		cluster:     kube.Start(t, kube.APIOnly()),
		binary:      buildExample(t, "cordon"),
		kubectlPath: strings.TrimSpace(string(must(exec.Command(repoRoot + "/scripts/ensure-kubectl").Output())(t))),
		cacheDir:    t.TempDir(),
		kubeconfig:  filepath.Join(t.TempDir(), "kubeconfig"),
	}
	r.cluster.Namespace(t, "taskwire")
	r.kubectl("apply", "--filename", repoRoot+"/examples/cordon/role.yaml")
	for i := range 10 {
		r.cluster.AddNode(t, fmt.Sprint("n", i), nil)
	}

	token := strings.TrimSpace(r.kubectl("create", "token", "taskwire-cordon", "--namespace", "taskwire"))
	config := must(clientcmd.LoadFromFile(r.cluster.Kubeconfig))(t)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token}
	check(t, clientcmd.WriteToFile(*config, r.kubeconfig))

	testenv.Eventually(t, "the role to be in force", func() error {
		return r.command(r.kubeconfig, r.kubectlPath, "auth", "can-i", "patch", "nodes").Run()
	})
	return r
}

// command returns a command whose kubectl uses a kubeconfig, and nothing in the user's home.
func (r *cordonRig) command(kubeconfig, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = []string{
		"PATH=" + filepath.Dir(r.kubectlPath) + ":" + os.Getenv("PATH"),
		"HOME=" + r.cacheDir,
		"KUBECONFIG=" + kubeconfig,
		"NATS_URL=" + r.url,
	}
	return cmd
}

// kubectl runs kubectl as an administrator, and returns its output.
func (r *cordonRig) kubectl(args ...string) string {
	r.t.Helper()
	return string(must(r.command(r.cluster.Kubeconfig, r.kubectlPath, args...).Output())(r.t))
}

func (r *cordonRig) start(flags ...string) *testenv.Process {
	args := append([]string{"-cluster", "prod", "-max-percent", "35"}, flags...)
	return testenv.StartCmd(r.t, r.command(r.kubeconfig, r.binary, args...))
}

// wantCordoned compares the names of the cordoned nodes, with spaces between them.
func (r *cordonRig) wantCordoned(want string) {
	r.t.Helper()
	var cordoned []string
	for _, node := range must(r.cluster.Client.CoreV1().Nodes().List(r.t.Context(), metav1.ListOptions{}))(r.t).Items {
		if node.Spec.Unschedulable {
			cordoned = append(cordoned, node.Name)
		}
	}
	if got := strings.Join(cordoned, " "); got != want {
		r.t.Fatalf("the cordoned nodes are %q, want %q", got, want)
	}
}

func suspectAlert(cluster, node string, at time.Time) events.Event {
	alert := &events.Alert{ID: rand.Text(), Name: node, Rule: "suspect-node", OpenedAt: at}
	return events.New(rand.Text(), events.AlertOpened, at, events.Data{Cluster: cluster, Alert: alert})
}
