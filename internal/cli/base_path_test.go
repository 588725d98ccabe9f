package cli

import (
	"strings"
	"testing"

	"github.com/taskwire/taskwire/services/watcher"
)

func TestTheBannerAndTheNotifierOfUpGetTheBasePath(t *testing.T) {
	var cfg upConfig
	cfg.archiver.BasePath = "/tools/taskwire/"
	cfg.deriveServiceSettings()

	banner := cfg.banner(watcher.Target{}, defaultArchiverAddress)
	for _, want := range []string{
		"http://127.0.0.1:8470/tools/taskwire/\n",
		"tasks --server 127.0.0.1:8470/tools/taskwire ",
		"http://127.0.0.1:8470/tools/taskwire/api/v1/tasks",
	} {
		if !strings.Contains(banner, want) {
			t.Errorf("the banner lacks %q:%s", want, banner)
		}
	}
	if cfg.notifier.BasePath != cfg.archiver.BasePath {
		t.Errorf("the notifier's base path is %q", cfg.notifier.BasePath)
	}
}

func TestEveryCommandRefusesABasePathThatIsNoPath(t *testing.T) {
	for _, command := range []string{"archiver", "notifier", "up --demo", "check notifier"} {
		result := run(strings.Fields(command + " --base-path tools")...)
		if result.status == exitOK || !strings.Contains(result.stdout+result.stderr, "like /tools/taskwire") {
			t.Errorf("%s: %s", command, result)
		}
	}
}
