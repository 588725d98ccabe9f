package api

import (
	"context"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Usage is one page of a report on the resources that pods requested between Since and Until. The rows with the most
// GPU-hours come first.
type Usage struct {
	List[UsageRow]
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// By names the fields by which the rows are grouped.
	By []string `json:"by"`
	// Total is the sum over all pages.
	Total Hours `json:"total"`
}

// UsageRow is the usage of one group. Of the fields that identify a group, only those named in [Usage.By] are set,
// and only if the group has a value for them. For example, hours that were not lost have no cause.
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

// Hours are pods' resource requests multiplied by the time for which the pods held them.
type Hours struct {
	GPUHours float64 `json:"gpuHours"`
	CPUHours float64 `json:"cpuHours"`
	// LostGPUHours is the part of GPUHours that was lost to failures.
	LostGPUHours float64 `json:"lostGpuHours"`
	// LostCPUHours is the part of CPUHours that was lost to failures.
	LostCPUHours float64 `json:"lostCpuHours"`
	// WaitingHours is the total time that the pods spent between being created and being scheduled.
	WaitingHours float64 `json:"waitingHours"`
}

// UsageQuery selects and groups usage. An empty field matches everything.
type UsageQuery struct {
	Cluster, Namespace, User, Kind string
	// By is a comma-separated list of the fields to group by: cluster, namespace, user, kind, cause, fault or day.
	// Empty means namespace.
	By string
	// Since and Until bound the report, which by default covers the last 30 days. [ParseTime] gives their syntax.
	Since, Until string
}

// Usage fetches every page of a report, and returns them as one.
func (c *Client) Usage(ctx context.Context, query UsageQuery) (Usage, error) {
	params := nonEmptyParams(map[string]string{
		"cluster":   query.Cluster,
		"namespace": query.Namespace,
		"user":      query.User,
		"kind":      query.Kind,
		"by":        query.By,
		"since":     query.Since,
		"until":     query.Until,
		"limit":     strconv.Itoa(MaxLimit),
	})

	rows := []UsageRow{}
	for {
		var page Usage
		if err := c.get(ctx, UsagePath, params, &page); err != nil {
			return Usage{}, err
		}
		if page.Items == nil {
			return Usage{}, c.notAnArchiverError("its answer has no items")
		}

		rows = append(rows, page.Items...)
		if page.Next == "" {
			page.Items = rows
			return page, nil
		}
		params.Set("cursor", page.Next)
	}
}
