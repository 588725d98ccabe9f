package deployment

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

var (
	probeClient = http.Client{Timeout: 2 * time.Second}
	// leaderMetric matches the line of /metrics with which a watcher or a notifier says that it leads.
	leaderMetric = regexp.MustCompile(`(?m)^taskwire_(watcher|notifier)_leader(\{.*\})? 1$`)
)

// Service is the replicas of the watcher, the notifier or the archiver.
type Service []*Replica

// CheckReady returns nil if every replica says that it is ready.
func (s Service) CheckReady() error {
	for _, replica := range s {
		if _, err := replica.get("/readyz"); err != nil {
			return err
		}
	}
	return nil
}

// Replica is one process of a service.
type Replica struct {
	*Process
	// ToNATS has a proxy for each NATS server.
	ToNATS Proxies
	// ToAPIServer is set only for a watcher, and ToPostgres only for an archiver.
	ToAPIServer, ToPostgres Proxies

	// username identifies a watcher in the API server's audit log.
	username string
	// httpAddress is where the replica serves its probes and metrics.
	httpAddress string
}

// CheckLeader returns nil if the replica says that it is the leader.
func (r *Replica) CheckLeader() error {
	metrics, err := r.get("/metrics")
	if err != nil {
		return err
	}
	if !leaderMetric.Match(metrics) {
		return fmt.Errorf("%s does not lead", r.Name)
	}
	return nil
}

// get returns the body of one of the replica's HTTP endpoints. Any status but 200 is an error.
func (r *Replica) get(path string) ([]byte, error) {
	response, err := probeClient.Get("http://" + r.httpAddress + path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", r.Name, body)
	}
	return body, nil
}

// Proxies is a group of fault proxies that break and heal together.
type Proxies []*testenv.Proxy

// Set gives every proxy the same fault.
func (p Proxies) Set(fault testenv.Fault) {
	for _, proxy := range p {
		proxy.Set(fault)
	}
}

// LostAnswers returns how many of the servers' answers the proxies have dropped.
func (p Proxies) LostAnswers() int {
	total := 0
	for _, proxy := range p {
		total += proxy.Lost()
	}
	return total
}
