package journal

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestAUserWhoMayAskForItsPermissionsCausesNoViolation(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name        string
		permissions string
		wantMissing []string
	}{
		{name: "no restrictions", permissions: "{}"},
		{
			name:        "a list of denials",
			permissions: `{publish: {deny: ["_taskwire.*.state", "taskwire.other.>", "_taskwire"]}}`,
			wantMissing: []string{"publish _taskwire.tester.state"},
		},
		{
			name:        "a list of grants",
			permissions: `{publish: ["$SYS.REQ.USER.INFO", "$JS.>", "$O.>", "_taskwire.*.*", "taskwire.test.*.pod.*"]}`,
			wantMissing: []string{"publish _taskwire.tester.marker.*"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			logFile := filepath.Join(t.TempDir(), "log")
			url := startServer(t,
				jetStreamBlock(t, ampleStorage),
				"log_file: "+strconv.Quote(logFile),
				"authorization {users: [{user: a, password: a, permissions: "+test.permissions+"}]}",
				"no_auth_user: a",
			)
			prober, err := NewProber(Config{URL: url})
			if err != nil {
				t.Fatal(err)
			}
			defer prober.Close()

			needs := Needs{Events: []string{"taskwire.test.*.pod.*"}, Roles: []Role{testRole}}
			missing, err := prober.Missing(t.Context(), needs)
			if err != nil || !slices.Equal(missing, test.wantMissing) {
				t.Errorf("got %v and %v, want %v", missing, err, test.wantMissing)
			}
			log, err := os.ReadFile(logFile)
			if count := strings.Count(string(log), " Violation - "); err != nil || count > 0 {
				t.Errorf("the server has logged %d violations (%v)", count, err)
			}
		})
	}
}
