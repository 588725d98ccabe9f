package journal

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

const (
	// userInfoSubject is where the server tells a user its own permissions.
	userInfoSubject = "$SYS.REQ.USER.INFO"
	// userInfoTimeout is short, because a user who may not ask gets no answer.
	userInfoTimeout = 500 * time.Millisecond
)

// publishRules are the subject filters that a user may and may not publish to.
type publishRules struct {
	// Allow is empty if every subject is allowed.
	Allow []string `json:"allow"`
	Deny  []string `json:"deny"`
}

// askForPublishRules returns nil if the server does not tell.
func (s *Stream) askForPublishRules() *publishRules {
	reply, err := s.conn.Request(userInfoSubject, nil, userInfoTimeout)
	if err != nil {
		return nil
	}
	var answer struct {
		Data *struct {
			Permissions struct {
				Publish publishRules `json:"publish"`
			} `json:"permissions"`
		} `json:"data"`
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil || answer.Data == nil {
		return nil
	}
	return &answer.Data.Permissions.Publish
}

func (r *publishRules) allows(subject string) bool {
	matches := func(filter string) bool { return subjectMatches(filter, subject) }
	isAllowed := len(r.Allow) == 0 || slices.ContainsFunc(r.Allow, matches)
	return isAllowed && !slices.ContainsFunc(r.Deny, matches)
}

// subjectMatches reports whether a subject with no wildcards matches a filter.
func subjectMatches(filter, subject string) bool {
	filterTokens := strings.Split(filter, ".")
	subjectTokens := strings.Split(subject, ".")
	takesAnyRest := filterTokens[len(filterTokens)-1] == ">"
	if takesAnyRest && len(subjectTokens) > len(filterTokens) {
		subjectTokens = subjectTokens[:len(filterTokens)]
	}
	return slices.EqualFunc(filterTokens, subjectTokens, func(filterToken, subjectToken string) bool {
		return filterToken == "*" || filterToken == ">" || filterToken == subjectToken
	})
}
