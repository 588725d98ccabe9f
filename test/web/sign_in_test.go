package web

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

// The browser fails the test if the page ever requests anything outside the prefix.
func TestSingleSignOnUnderAPrefix(t *testing.T) {
	t.Parallel()
	c := startCompany(t, map[string][]string{
		"ada":  {"All Staff", "ml"},
		"noel": {},
		"olga": {"ml", "admins"},
	})

	// An admin sees the other team on every view, so its absence below means something.
	c.signIn("olga", "/")
	c.visitEveryView(func() { c.waitForText("main", theirMark) })
	c.wantFetched("/metrics", "", "200")

	// A link from an alert leads through the sign-in to its task.
	c.signIn("ada", "/tasks/"+ourMark)
	c.waitForText("h1", ourMark)
	c.visitEveryView(c.wantOnlyOurTeam)
	c.wantFetched("/metrics", "", "403")
	c.wantFetched("/api/v1/tasks/"+theirMark, "admins", "404")
	c.followLinksAndGoBack()
	c.downloadUsageUntilTheSessionEnds()

	c.signIn("noel", "/tasks")
	c.waitForText("[role=alert]", "signed in as noel@example.com, but are in no group")
	c.wantFetched("/api/v1/tasks", "admins", "403")

	// The page empties by itself once the group has lost its right.
	c.signIn("ada", "/tasks")
	c.wantOnlyOurTeam()
	noError(t, os.WriteFile(c.tokensFile, []byte("groups: [{name: admins}]"), 0o600))
	c.waitForText("[role=alert]", "your groups: All Staff, ml")
	c.waitUntil("document.querySelector('main').innerText === ''")

	c.askTheArchiverDirectly()
	c.listTasksInATerminal()
}

// signIn ends any session, opens a path under the prefix, and signs in at the provider.
func (c *company) signIn(name, path string) {
	c.t.Helper()
	c.endSession()
	c.open(c.pageURL + path)
	c.activate("a", "Continue as "+name)
	c.waitForAddress(path)
}

// endSession drops the proxy's cookie, as the browser does when it expires.
func (c *company) endSession() {
	c.mustCall("Network.clearBrowserCookies", object{}, nil)
}

func (c *company) waitForAddress(path string) {
	c.t.Helper()
	c.waitUntil(fmt.Sprintf("location.href === %q", c.pageURL+path))
}

// visitEveryView runs check on each view of the navigation bar, and on a node's. It also checks every link there.
func (c *company) visitEveryView(check func()) {
	c.t.Helper()
	checkView := func() {
		check()
		const allLinksHavePrefix = "[...document.links].every((link) => link.href.startsWith(%q))"
		c.waitUntil(fmt.Sprintf(allLinksHavePrefix, c.pageURL+"/"))
	}

	c.waitForText("nav a", "Overview")
	names, err := c.eval("[...document.querySelectorAll('nav a')].map((link) => link.innerText)")
	noError(c.t, err)
	for name := range strings.SplitSeq(names, ",") {
		c.activate("nav a", name)
		c.waitForText("h1", name)
		c.waitForText("nav a[aria-current]", name)
		if name == "Usage" {
			c.activate("a.tab", "By user")
			c.waitForText("a.tab[aria-current]", "By user")
		}
		checkView()
	}

	c.open(c.pageURL + "/nodes/" + sharedNode + "/")
	c.waitForText("h1", sharedNode)
	c.waitForAddress("/nodes/" + sharedNode)
	checkView()
}

func (c *company) wantOnlyOurTeam() {
	c.t.Helper()
	c.waitForText("main", ourMark)
	page, err := c.eval("location.href + document.documentElement.outerHTML")
	noError(c.t, err)
	if strings.Contains(page, theirMark) {
		c.t.Errorf("the other team is on %s", page)
	}
}

// wantFetched checks the status of a request from the signed-in browser, which claims to be in some groups.
func (c *company) wantFetched(path, claimedGroups, wantStatus string) {
	c.t.Helper()
	const fetch = "fetch(%q, {headers: {'X-Forwarded-Groups': %q}}).then((answer) => String(answer.status))"
	expression := fmt.Sprintf(fetch, c.pageURL+path, claimedGroups)
	var answer struct{ Result struct{ Value string } }
	c.mustCall("Runtime.evaluate", object{"expression": expression, "awaitPromise": true}, &answer)
	if got := answer.Result.Value; got != wantStatus {
		c.t.Errorf("%s, claiming the groups %q, gave %q, want %s", path, claimedGroups, got, wantStatus)
	}
}

func (c *company) followLinksAndGoBack() {
	c.open(c.pageURL + "/tasks/" + theirMark)
	c.waitForText("[role=alert]", "no such task")
	c.activate("[role=alert] a", "See all tasks")
	c.waitForText("h1", "Tasks")

	c.submitText("input[name=q]", ourMark)
	c.waitForAddress("/tasks?q=" + ourMark)
	c.waitForCount("tbody tr", 1)
	c.activate("tbody a", ourMark)
	c.waitForText("h1", ourMark)
	c.waitForAddress("/tasks/" + ourMark)
	c.wantOnlyOurTeam()

	_, err := c.eval("history.back()")
	noError(c.t, err)
	c.waitForText("h1", "Tasks")
	c.waitForAddress("/tasks?q=" + ourMark)
}

// The proxy refuses the page's polls, but redirects its download. The page must understand both.
func (c *company) downloadUsageUntilTheSessionEnds() {
	today := time.Now().UTC()
	firstDay, lastDay := today.AddDate(0, 0, -2).Format(time.DateOnly), today.Format(time.DateOnly)
	path := "/usage?by=user&since=" + firstDay + "&until=" + today.AddDate(0, 0, 1).Format(time.DateOnly)
	c.open(c.pageURL + path)
	file := c.download("Download CSV", "usage-"+firstDay+"-to-"+lastDay+".csv")
	if !strings.Contains(file, ourMark) || strings.Contains(file, theirMark) {
		c.t.Errorf("the page downloaded\n%s", file)
	}

	c.endSession()
	c.waitForText("[role=alert]", "You are no longer signed in")
	c.activate("button", "Download CSV")
	c.waitUntil(elementWithText("button", "Download CSV") + ".validationMessage.includes('no longer signed in')")

	c.activate("[role=alert] a", "Sign in again")
	c.activate("a", "Continue as ada")
	c.waitForAddress(path)
	c.wantOnlyOurTeam()
}

// askTheArchiverDirectly checks the status, or the redirect, that a caller with no token gets at each path.
func (c *company) askTheArchiverDirectly() {
	for path, want := range map[string]string{
		"/healthz":                  "200",
		"/metrics":                  "200",
		"/api/v1/tasks":             "404",
		"/static/app.js":            "404",
		"/":                         basePath + "/",
		basePath + "?namespace=ml":  basePath + "/?namespace=ml",
		basePath + "/api":           basePath + "/api/",
		basePath + "/api/v1":        basePath + "/api/v1/",
		basePath + "//tasks":        basePath + "/tasks",
		basePath + "/healthz":       "200",
		basePath + "/readyz":        "200",
		basePath + "/metrics":       "401",
		basePath + "/api/v1/tasks":  "401",
		basePath + "-old/static/ui": "404",
	} {
		request, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.archiverURL+path, nil)
		noError(c.t, err)
		response, err := http.DefaultTransport.RoundTrip(request) // Unlike a client, it follows no redirect.
		noError(c.t, err)
		_ = response.Body.Close()

		got := fmt.Sprint(response.StatusCode)
		if location := response.Header.Get("Location"); location != "" {
			got = location
		}
		if got != want {
			c.t.Errorf("%s gave %s, want %s", path, got, want)
		}
	}
}

// listTasksInATerminal runs the binary as the kubectl plugin, with the prefix in --server and without it.
func (c *company) listTasksInATerminal() {
	plugin := filepath.Join(c.t.TempDir(), "kubectl-taskwire")
	noError(c.t, os.Symlink(testenv.Binary(c.t), plugin))
	for server, want := range map[string]string{
		c.archiverURL + basePath:       theirMark,
		c.archiverURL + basePath + "/": theirMark,
		c.archiverURL:                  "followed by its --base-path",
	} {
		cmd := exec.Command(plugin, "tasks", "-A", "--server", server)
		cmd.Env = []string{"TASKWIRE_TOKEN=" + apiToken}
		if output, err := cmd.CombinedOutput(); !strings.Contains(string(output), want) {
			c.t.Errorf("with --server %s, want %q, got %v: %s", server, want, err, output)
		}
	}
}
