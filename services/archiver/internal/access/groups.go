package access

import (
	"net/http"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/text"
)

// maxGroupList is how much of a person's list of groups a refusal repeats.
const maxGroupList = 300

// groupNamespaces holds the namespaces that each group may read, by the group's name. Nil
// namespaces mean all, as they do for a caller.
type groupNamespaces map[string][]string

// identifyProxyUser returns what the user may read, or else the reason to refuse the request.
// It believes the request's groups header, so the request must be known to come from the proxy.
func (g *Guard) identifyProxyUser(r *http.Request, user string) (caller, *api.Error) {
	if len(g.cfg.Hosts) > 0 {
		if refusal := g.checkHost(r); refusal != nil {
			return caller{}, refusal
		}
	}
	if !g.cfg.usesGroups() {
		return caller{name: user}, nil
	}

	memberOf := splitGroups(r.Header.Values(g.cfg.ProxyGroupsHeader))
	namespaces, mayRead := g.groups.Load().union(memberOf)
	if !mayRead {
		return caller{}, inNoGroup(user, memberOf)
	}
	return caller{name: user, namespaces: namespaces}, nil
}

// splitGroups returns the names in a header's values. OAuth2 Proxy sends one value with commas,
// and other proxies send a value for each group. To HTTP the two mean the same.
func splitGroups(values []string) []string {
	var names []string
	for name := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// union returns the namespaces that a member of all the named groups may read, sorted, or nil
// for every namespace. If none of the groups is known, mayRead is false.
func (groups groupNamespaces) union(names []string) (namespaces []string, mayRead bool) {
	for _, name := range names {
		granted, isKnown := groups[name]
		if isKnown && granted == nil {
			return nil, true
		}
		namespaces = append(namespaces, granted...)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces), len(namespaces) > 0
}

// inNoGroup names the groups that the proxy sent, since they are often not spelled as expected.
func inNoGroup(user string, memberOf []string) *api.Error {
	sent := "none"
	if len(memberOf) > 0 {
		sent = text.Line(strings.Join(memberOf, ", "), maxGroupList)
	}
	return forbidden("you are signed in as " + user + ", but are in no group that may read this archive " +
		"(your groups: " + sent + "): ask whoever runs Taskwire to add your group to its tokens file")
}
