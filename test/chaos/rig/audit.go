package rig

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// Only the watchers have service accounts, so the workload is not logged.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
`

// Request is one line of the API server's audit log.
type Request struct {
	Verb      string
	URI       string    `json:"requestURI"`
	At        time.Time `json:"requestReceivedTimestamp"`
	User      struct{ Username string }
	ObjectRef struct{ Resource string }
}

// Lists is also true of a watch that begins with every object.
func (q Request) Lists() bool {
	u, err := url.Parse(q.URI)
	if q.Verb != "watch" || err != nil {
		return q.Verb == "list"
	}
	version := u.Query().Get("resourceVersion")
	return version == "" || version == "0" || u.Query().Get("sendInitialEvents") == "true"
}

func (r *Rig) auditFlags() []string {
	policy := filepath.Join(r.t.TempDir(), "policy.yaml")
	must(r.t, os.WriteFile(policy, []byte(auditPolicy), 0o600))
	return []string{"--audit-policy-file=" + policy, "--audit-log-path=" + filepath.Join(r.logs, "audit.log")}
}

// Requests returns what a watcher has asked of the API server since a time.
func (r *Rig) Requests(watcher *Replica, since time.Time) []Request {
	log, err := os.ReadFile(filepath.Join(r.logs, "audit.log"))
	must(r.t, err)
	var requests []Request
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var q Request
		must(r.t, json.Unmarshal(line, &q))
		if q.User.Username == watcher.User && q.At.After(since) {
			requests = append(requests, q)
		}
	}
	return requests
}
