package access

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taskwire/taskwire/internal/config/filewatch"
)

const (
	asAda = "X-User: ada"

	fourGroups = `groups:
- {name: ml, namespaces: [ml, ml-staging]}
- {name: Data Team, namespaces: [data, ml]}
- {name: 1042, namespaces: [batch]}
- {name: admins}
`
)

func groupsConfig(tokensFile string) Config {
	return Config{
		ProxyHeader:       "X-User",
		ProxyGroupsHeader: "X-Groups",
		ProxyAddresses:    []string{"192.0.2.128/25"},
		TokensFile:        tokensFile,
	}
}

// memberRequest returns a request from the proxy for a person, with one groups header for each value.
func memberRequest(values ...string) *http.Request {
	r := newRequest(fromProxy, "tw.example", asAda)
	r.Header["X-Groups"] = values
	return r
}

func TestAPersonReadsTheUnionOfTheirGroups(t *testing.T) {
	guard := newTestGuard(t, groupsConfig(newTokensFile(t, fourGroups)))
	for _, test := range []struct {
		values []string
		want   string
	}{
		{values: []string{"ml"}, want: "[ml ml-staging]"},
		{values: []string{"staff,ml,Data Team"}, want: "[data ml ml-staging]"},
		{values: []string{" 1042 ,, Data Team,"}, want: "[batch data ml]"},
		{values: []string{"1042", "staff, ml"}, want: "[batch ml ml-staging]"},
		{values: []string{"ml,admins"}, want: readsAll},
		{values: []string{"staff"}, want: gotForbidden},
		{values: []string{"Admins,Data,ml admins"}, want: gotForbidden},
		{values: []string{""}, want: gotForbidden},
		{values: nil, want: gotForbidden},
	} {
		if got := guard.outcome(memberRequest(test.values...)); got != test.want {
			t.Errorf("%q gave %s, want %s", test.values, got, test.want)
		}
	}
}

func TestAGroupsHeaderCountsOnlyFromTheProxyAndForItsUser(t *testing.T) {
	const asAdmin = "X-Groups: admins"
	onlyGroups := newTestGuard(t, groupsConfig(newTokensFile(t, fourGroups)))
	withTokens := newTestGuard(t, groupsConfig(newTokensFile(t, twoTokens+fourGroups)))
	withoutGroups := newTestGuard(t, groupsConfig(newTokensFile(t, twoTokens)))

	for i, test := range []struct {
		guard   *testGuard
		request *http.Request
		want    string
	}{
		{onlyGroups, newRequest(fromElsewhere, "", asAda, asAdmin), gotForbidden},
		{onlyGroups, newRequest(fromLoopback, "localhost", asAda, asAdmin), gotForbidden},
		{onlyGroups, newRequest(fromProxy, "", asAdmin), gotForbidden},
		{withTokens, newRequest(fromElsewhere, "", asAda, asAdmin), gotUnauthorized},
		{withTokens, newRequest(fromElsewhere, "", asAda, asAdmin, bearer(teamSecret)), "[batch ml]"},
		{withTokens, newRequest(fromProxy, "", asAda, asAdmin, bearer(teamSecret)), "[batch ml]"},
		{withTokens, newRequest(fromProxy, "", asAda, asAdmin), readsAll},
		{withoutGroups, newRequest(fromProxy, "", asAda, asAdmin), gotForbidden},
	} {
		if got := test.guard.outcome(test.request); got != test.want {
			t.Errorf("case %d gave %s, want %s", i, got, test.want)
		}
	}
}

func TestGroupsReloadAndABadFileKeepsTheOldOnes(t *testing.T) {
	path := newTokensFile(t, fourGroups)
	synctest.Test(t, func(t *testing.T) {
		guard := newTestGuard(t, groupsConfig(path))
		go guard.Watch(t.Context())

		savedOnWindows := "\ufeff" + strings.ReplaceAll(fourGroups, "\n", "\r\n\r\n")
		for _, step := range []struct{ file, want string }{
			{file: "groups: [{name: ml, namespaces: [ml]}]", want: "[ml]"},
			{file: "groups: [{name: ml, namespace: [ml]}]", want: "[ml]"},
			{file: "tokens: []", want: gotForbidden},
			{file: savedOnWindows, want: "[ml ml-staging]"},
		} {
			writeFile(t, path, step.file)
			time.Sleep(2 * filewatch.Interval)
			synctest.Wait()
			if got := guard.outcome(memberRequest("ml")); got != step.want {
				t.Errorf("after %q: got %s, want %s", step.file, got, step.want)
			}
		}
	})
}

func TestGroupSettingsThatCannotWorkAreRefused(t *testing.T) {
	path := newTokensFile(t, fourGroups)
	for want, change := range map[string]func(*Config){
		"needs a proxy":                     func(c *Config) { c.ProxyHeader, c.ProxyAddresses = "", nil },
		"needs --api-proxy-addresses":       func(c *Config) { c.ProxyAddresses = nil },
		"needs --api-tokens-file":           func(c *Config) { c.TokensFile = "" },
		"like X-Forwarded-Groups":           func(c *Config) { c.ProxyGroupsHeader = "X-Groups: hush" },
		"the same as --api-proxy-header":    func(c *Config) { c.ProxyGroupsHeader = "x-user" },
		"without --api-proxy-groups-header": func(c *Config) { c.ProxyGroupsHeader = "" },
	} {
		cfg := groupsConfig(path)
		change(&cfg)
		wantUsageError(t, cfg, want)
	}
}

func TestAMistakeInTheGroupsHasItsLine(t *testing.T) {
	for file, want := range map[string]string{
		"{}":                                    ":1: there is no list",
		"groups:\n":                             ":1: groups must be a list",
		"groups:\n- hush":                       ":2: expected keys",
		"groups:\n- namespaces: [ml]":           ":2: the group has no name",
		"groups:\n- name: cn=hush,ou=groups":    ":2: a group's name cannot have a comma",
		"groups:\n- {name: ml, namespace: ml}":  ":2: there is no such key",
		"groups:\n- {name: ml, namespaces: []}": ":2: namespaces must be a list",
		fourGroups + "- name: ml":               ":6: the group on line 2",
	} {
		wantUsageError(t, groupsConfig(newTokensFile(t, file)), "tokens.yaml"+want)
	}
}
