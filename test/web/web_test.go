// Package web tests the archiver's page. Each test starts `taskwire up` or an archiver, and uses
// the page in headless Chromium by keyboard alone.
//
// Read demo_test.go first: it visits the views. live_test.go covers tokens, live updates and an
// outage, interruptions_test.go a task that is restarted often, and culprits_test.go who is blamed.
// awkward_test.go has the tasks and the lists that are hard to show, also on a phone.
// nodes_test.go has the steps about nodes.
// sign_in_test.go goes through OAuth2 Proxy, under a prefix.
// browser_test.go has the actions that the tests use, and devtools_test.go the connection to Chromium.
package web

import (
	"errors"
	"net/http"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

// openPage starts `taskwire up` with some more flags, and opens its page in a browser.
func openPage(t *testing.T, flags ...string) (b *browser, origin string) {
	t.Helper()
	address := testenv.FreeAddr(t)
	origin = "http://" + address
	args := []string{"up", "--data-dir", t.TempDir(), "--nats-listen", testenv.FreeAddr(t), "--listen", address}
	testenv.Start(t, append(args, flags...)...)

	b = openBrowser(t, origin)
	testenv.Eventually(t, "readiness", func() error { return checkReady(origin) })
	b.open(origin)
	return b, origin
}

// startArchiverAndBrowser starts an archiver of a stream, and a browser with a blank tab.
func startArchiverAndBrowser(t *testing.T, natsURL string) (b *browser, origin string) {
	t.Helper()
	address := testenv.FreeAddr(t)
	origin = "http://" + address
	testenv.Start(t, "archiver", "--nats-url", natsURL, "--database-url", testenv.Postgres(t), "--listen", address)

	b = openBrowser(t, origin)
	testenv.Eventually(t, "readiness", func() error { return checkReady(origin) })
	return b, origin
}

func checkReady(origin string) error {
	resp, err := http.Get(origin + "/readyz")
	if err != nil {
		return err
	}
	_ = resp.Body.Close()

	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return nil
}
