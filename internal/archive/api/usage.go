package api

import (
	"context"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Usage is one page of what pods requested in a window of time, the most GPU-hours first.
type Usage struct {
	List[UsageRow]
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// By names the fields that tell the rows apart.
	By []string `json:"by"`
	// Total is over all pages.
	Total Hours `json:"total"`
}

// UsageRow is one group's usage. Only the fields named in [Usage.By] are set,
// and of those only what the group has: hours that were not lost have no cause.
type UsageRow struct {
	Cluster   string           `json:"cluster,omitempty"`
	Namespace string           `json:"namespace,omitempty"`
	User      string           `json:"user,omitempty"`
	Kind      string           `json:"kind,omitempty"`
	Cause     events.CauseCode `json:"cause,omitempty"`
	Fault     events.Fault     `json:"fault,omitempty"`
	// Day is a day in UTC, such as 2026-12-25.
	Day string `json:"day,omitempty"`
	Hours
}

// Hours are requests multiplied by the time for which they were held.
type Hours struct {
	GPUHours float64 `json:"gpuHours"`
	CPUHours float64 `json:"cpuHours"`
	// LostGPUHours and LostCPUHours are the part of those that went to failures.
	LostGPUHours float64 `json:"lostGpuHours"`
	LostCPUHours float64 `json:"lostCpuHours"`
	// WaitingHours sums the pods' time from creation to being scheduled.
	WaitingHours float64 `json:"waitingHours"`
}

// UsageQuery chooses and groups usage. An empty field matches everything.
type UsageQuery struct {
	Cluster, Namespace, User, Kind string
	// By is any of cluster, namespace, user, kind, cause, fault and day, with
	// commas between. Empty means namespace.
	By string
	// Since and Until are what [ParseTime] reads. Empty means the last 30 days.
	Since, Until string
}

// Usage returns every page as one.
func (c *Client) Usage(ctx context.Context, q UsageQuery) (Usage, error) {
	params := parameters(map[string]string{
		"cluster": q.Cluster, "namespace": q.Namespace, "user": q.User, "kind": q.Kind,
		"by": q.By, "since": q.Since, "until": q.Until, "limit": strconv.Itoa(MaxLimit),
	})
	rows := []UsageRow{}
	for {
		var page Usage
		if err := c.get(ctx, UsagePath, params, &page); err != nil {
			return Usage{}, err
		}
		if page.Items == nil {
			return Usage{}, c.notAnArchiver("its answer has no items")
		}
		if rows = append(rows, page.Items...); page.Next == "" {
			page.Items = rows
			return page, nil
		}
		params.Set("cursor", page.Next)
	}
}
