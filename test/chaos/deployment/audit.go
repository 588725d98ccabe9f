package deployment

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// auditPolicy logs the requests of service accounts. Only the watchers have those, so the workload is not logged.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
`

// APIRequest is one line of the API server's audit log.
type APIRequest struct {
	Verb      string
	URI       string    `json:"requestURI"`
	At        time.Time `json:"requestReceivedTimestamp"`
	User      struct{ Username string }
	ObjectRef struct{ Resource string }
}

// IsForLease reports whether the request is about a Lease, which is how watchers elect their leader.
func (r APIRequest) IsForLease() bool { return r.ObjectRef.Resource == "leases" }

// IsList reports whether the request asks for every object of a resource. That is true of a list, and also of a watch
// that begins by sending the existing objects.
func (r APIRequest) IsList() bool {
	if r.Verb != "watch" {
		return r.Verb == "list"
	}
	uri, err := url.Parse(r.URI)
	if err != nil {
		return false
	}
	query := uri.Query()
	version := query.Get("resourceVersion")
	resumes := version != "" && version != "0"
	return !resumes || query.Get("sendInitialEvents") == "true"
}

// APIRequests returns the requests that a watcher has made to the API server since a time.
func (d *Deployment) APIRequests(watcher *Replica, since time.Time) []APIRequest {
	log, err := os.ReadFile(d.auditLogPath())
	must(d.t, err)
	// The server may be in the middle of writing the last line.
	completeLines := log[:bytes.LastIndexByte(log, '\n')+1]

	var requests []APIRequest
	for line := range bytes.Lines(completeLines) {
		var request APIRequest
		must(d.t, json.Unmarshal(line, &request))
		if request.User.Username == watcher.username && request.At.After(since) {
			requests = append(requests, request)
		}
	}
	return requests
}

// auditFlags writes the policy to a file, and returns the flags that turn the API server's audit log on.
func (d *Deployment) auditFlags() []string {
	policyPath := filepath.Join(d.t.TempDir(), "policy.yaml")
	must(d.t, os.WriteFile(policyPath, []byte(auditPolicy), 0o600))
	return []string{"--audit-policy-file=" + policyPath, "--audit-log-path=" + d.auditLogPath()}
}

func (d *Deployment) auditLogPath() string { return filepath.Join(d.logDir, "audit.log") }
