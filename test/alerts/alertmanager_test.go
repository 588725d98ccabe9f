package alerts

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

const alertmanagerConfig = `
global: {resolve_timeout: 2s}
route: {receiver: none}
receivers: [{name: none}]
`

// startAlertmanager runs a real Alertmanager that notifies nobody, and returns its URL.
func startAlertmanager(t *testing.T) string {
	ensure := exec.Command("../../scripts/ensure-alertmanager")
	ensure.Stderr = os.Stderr
	program := strings.TrimSpace(string(must(ensure.Output())(t)))

	dir := t.TempDir()
	configFile := filepath.Join(dir, "config.yaml")
	writeFile(t, configFile, alertmanagerConfig)

	address := testenv.FreeAddr(t)
	testenv.StartCmd(t, exec.Command(program,
		"--config.file", configFile,
		"--storage.path", dir,
		"--web.listen-address", address,
		"--cluster.listen-address=",
	))
	url := "http://" + address
	waitForHTTP(t, "Alertmanager", url+"/-/ready")
	return url
}

// firingAlert is an alert as Alertmanager's API lists it.
type firingAlert struct {
	Labels    map[string]string
	StartsAt  time.Time
	UpdatedAt time.Time
	EndsAt    time.Time
}

func firingAlerts(t *testing.T, alertmanagerURL string) []firingAlert {
	body := must(httpGet(alertmanagerURL + "/api/v2/alerts"))(t)
	var alerts []firingAlert
	noError(t, json.Unmarshal([]byte(body), &alerts))
	return alerts
}

func TestAlertmanagerShowsTheAlertFiringPastItsResolveTimeoutAndThenResolved(t *testing.T) {
	r := newRig(t, "--stuck-grace", "0s")
	url := startAlertmanager(t)

	// With a resend of 1s, one call keeps the alert firing for only four seconds.
	r.writeRules("sinks: [{name: am, type: alertmanager, resend: 1s, url: '" + url + "'}]")
	first := r.startNotifier()
	r.podGetsStuck("ml/a")
	waitFor(t, "the alert to fire for longer than one call keeps it", func() bool {
		alerts := firingAlerts(t, url)
		if len(alerts) != 1 {
			return false
		}
		firedFor := alerts[0].UpdatedAt.Sub(alerts[0].StartsAt)
		return firedFor > 5*time.Second && alerts[0].Labels["cause"] == "volume"
	})

	// A new leader takes the alert over. Its resend of 1h means that from here on the alert ends only if it says so.
	first.Stop()
	r.writeRules("sinks: [{name: am, type: alertmanager, resend: 1h, url: '" + url + "'}]")
	r.startNotifier()
	waitFor(t, "the new leader to send the alert", func() bool {
		firesForHours := func(alert firingAlert) bool { return time.Until(alert.EndsAt) > time.Hour }
		return slices.ContainsFunc(firingAlerts(t, url), firesForHours)
	})

	data := podData("ml/a", 0, events.StateFailed, events.CauseExitCode)
	r.publish(events.PodFailed, data)
	waitFor(t, "a critical alert to replace it", func() bool {
		alerts := firingAlerts(t, url)
		return len(alerts) == 1 && alerts[0].Labels["severity"] == "critical"
	})

	data.Task.State = events.StateSucceeded
	r.publish(events.TaskSucceeded, events.Data{Namespace: data.Namespace, Task: data.Task})
	waitFor(t, "the alert to resolve", func() bool { return len(firingAlerts(t, url)) == 0 })
}
