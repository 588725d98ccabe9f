package web

// This file starts the single sign-on that docs/access.md describes, from that page's own text.

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/embedded/tooldir"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	basePath = "/tools/taskwire"

	// Each team has one namespace, and its mark is in the name of all that it has.
	ourMark        = "sparrow"
	theirMark      = "heron"
	theirNamespace = theirMark + "-lab"
	sharedNode     = "gpu-1"
)

// company is an archiver behind OAuth2 Proxy, and a browser.
type company struct {
	*browser
	// pageURL is the page's address at the proxy, with basePath.
	pageURL string
	// archiverURL is the archiver's own address, without basePath.
	archiverURL string
	tokensFile  string
}

func startCompany(t *testing.T, groupsByName map[string][]string) *company {
	t.Helper()
	issuer := startOIDCProvider(t, groupsByName)
	archiverAddress, proxyAddress := testenv.FreeAddr(t), testenv.FreeAddr(t)
	c := &company{
		pageURL:     "http://" + proxyAddress + basePath,
		archiverURL: "http://" + archiverAddress,
		tokensFile:  writeTempFile(t, documentedFile(t, "groups:")),
	}
	localize := strings.NewReplacer(
		"https://tools.example.com", "http://"+proxyAddress,
		"https://login.example.com", issuer,
		"0.0.0.0:4180", proxyAddress,
		"127.0.0.1:8470", archiverAddress,
		"/etc/taskwire/tokens.yaml", c.tokensFile,
	).Replace

	natsURL := testenv.NATS(t).URL()
	publishTwoTeams(newGang(t, natsURL))
	testenv.Start(t, "archiver", "--config", writeTempFile(t, localize(documentedFile(t, "# taskwire archiver"))),
		"--nats-url", natsURL, "--database-url", testenv.Postgres(t), "--listen", archiverAddress,
		"--api-token", apiToken)
	startOAuth2Proxy(t, localize(documentedFile(t, "# oauth2-proxy")))

	c.browser = openBrowser(t, c.pageURL, issuer)
	testenv.Eventually(t, "readiness", func() error { return checkReady(c.archiverURL) })
	testenv.Eventually(t, "the proxy", func() error {
		response, err := http.Get("http://" + proxyAddress + "/ping")
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	return c
}

func startOAuth2Proxy(t *testing.T, config string) {
	t.Helper()
	program, err := exec.LookPath(filepath.Join(tooldir.Path(), "bin", "oauth2-proxy"))
	if err != nil {
		program, err = exec.LookPath("oauth2-proxy")
	}
	if err != nil {
		t.Fatalf("no OAuth2 Proxy; run `make test`, which installs it: %v", err)
	}

	cmd := exec.Command(program, "--config", writeTempFile(t, config))
	cmd.Env = []string{
		"OAUTH2_PROXY_CLIENT_SECRET=any",
		"OAUTH2_PROXY_COOKIE_SECRET=0123456789abcdef0123456789abcdef",
	}
	testenv.StartCmd(t, cmd)
}

// documentedFile returns the code block of docs/access.md that begins with a text.
func documentedFile(t *testing.T, beginning string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/access.md")
	noError(t, err)
	block := regexp.MustCompile("(?s)```\\w+\n(" + regexp.QuoteMeta(beginning) + ".*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatalf("docs/access.md has no code block that begins with %q", beginning)
	}
	return string(block[1])
}

func writeTempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	noError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// publishTwoTeams gives each team something on every view.
func publishTwoTeams(g *gang) {
	began := time.Now().Add(-2 * time.Hour)
	node := &events.Node{UID: sharedNode, Name: sharedNode, Ready: true, CreatedAt: began}
	g.publishWithoutTask(events.NodeAdded, began, events.Data{Node: node})
	publishTeam(g, namespace, ourMark, began)
	publishTeam(g, theirNamespace, theirMark, began)
}

// publishTeam publishes a task that runs on the shared node, with a warning and an alert.
func publishTeam(g *gang, teamNamespace, mark string, at time.Time) {
	task := &events.Task{
		TaskRef:   events.TaskRef{ID: mark, Kind: "Job", Name: mark, User: mark, Attempt: 1},
		State:     events.StateRunning,
		CreatedAt: at,
		StartedAt: at,
	}
	publish := func(eventType events.Type, data events.Data) {
		data.Namespace, data.Task = teamNamespace, task
		g.publishWithoutTask(eventType, at, data)
	}

	publish(events.TaskRunning, events.Data{})
	publish(events.PodRunning, events.Data{Pod: &events.Pod{
		UID:         mark,
		Name:        mark,
		State:       events.StateRunning,
		Node:        sharedNode,
		Requests:    map[string]float64{"nvidia.com/gpu": 2},
		CreatedAt:   at,
		ScheduledAt: at,
		StartedAt:   at,
	}})
	publish(events.EventWarning, events.Data{Event: &events.KubeEvent{
		UID:     mark,
		Name:    mark,
		Reason:  "Unhealthy",
		Message: mark + " is slow",
		Count:   1,
		Object:  events.ObjectRef{Kind: "Pod", Name: mark, UID: mark},
	}})
	publish(events.AlertOpened, events.Data{Alert: &events.Alert{
		ID:       mark,
		Name:     mark,
		Rule:     "slow",
		Severity: "warning",
		Title:    mark + " is slow.",
		OpenedAt: at,
	}})
}
