package api

import (
	"cmp"
	"slices"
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
	// Currency is that of the costs, if the archiver's prices name one.
	Currency string `json:"currency,omitempty"`
	// Notes are sentences to show with the report, such as which models have no price.
	Notes []string `json:"notes,omitempty"`
}

// HasPrices reports whether the archiver has prices, even if they do not cover every model.
func (u *Usage) HasPrices() bool { return u.Total.Cost != nil || u.Total.UnpricedGPUHours > 0 }

// SortByTime puts the earliest month or day first. Within each, the rows keep their order.
func (u *Usage) SortByTime() {
	slices.SortStableFunc(u.Items, func(a, b UsageRow) int {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.Day, b.Day))
	})
}

// UsageRow is the usage of one group. Of the fields that identify a group, only those named in [Usage.By] are set,
// and only if the group has a value for them. For example, hours that were not lost have no cause. A task also has its
// namespace.
type UsageRow struct {
	Cluster   string           `json:"cluster,omitempty"`
	Namespace string           `json:"namespace,omitempty"`
	User      string           `json:"user,omitempty"`
	Kind      string           `json:"kind,omitempty"`
	Cause     events.CauseCode `json:"cause,omitempty"`
	Fault     events.Fault     `json:"fault,omitempty"`
	TaskID    string           `json:"taskId,omitempty"`
	TaskName  string           `json:"taskName,omitempty"`
	// Model is the accelerator's product, as the labels of its node give it.
	Model string `json:"model,omitempty"`
	// Labels has the value of each label that the report is grouped by.
	Labels map[string]string `json:"labels,omitempty"`
	// Month is a month in UTC, such as 2026-12.
	Month string `json:"month,omitempty"`
	// Day is a day in UTC, such as 2026-12-25.
	Day string `json:"day,omitempty"`
	Hours
}

// Hours are pods' resource requests multiplied by the time for which the pods held them, and the figures that go with
// those. A figure that is not known is left out.
type Hours struct {
	GPUHours float64 `json:"gpuHours"`
	CPUHours float64 `json:"cpuHours"`
	// LostGPUHours is the part of GPUHours that was lost to failures.
	LostGPUHours float64 `json:"lostGpuHours"`
	// LostCPUHours is the part of CPUHours that was lost to failures.
	LostCPUHours float64 `json:"lostCpuHours"`
	// WaitingHours is the total time that the pods spent between being created and being scheduled.
	WaitingHours float64 `json:"waitingHours"`

	// Goodput is 1 - LostGPUHours / GPUHours.
	Goodput *float64 `json:"goodput,omitempty"`
	// Interruptions counts those that began in the group's time.
	Interruptions int `json:"interruptions"`
	// MeanHoursBetweenInterruptions is the length of the window, month or day, divided by Interruptions. It leaves out
	// the time before the first usage on record, and for a task the time outside its run.
	MeanHoursBetweenInterruptions *float64 `json:"meanHoursBetweenInterruptions,omitempty"`
	// MedianWaitSeconds is the median time from a task's creation until its first pod was scheduled, among the tasks
	// that started in the group's time.
	MedianWaitSeconds *float64 `json:"medianWaitSeconds,omitempty"`
	// P95WaitSeconds is the 95th percentile of the same waits.
	P95WaitSeconds *float64 `json:"p95WaitSeconds,omitempty"`
	// CapacityGPUHours is what the nodes had. The total has it, and so do rows by cluster, model, month or day
	// alone. A filter by namespace, user or kind leaves it out, and so does a token for some namespaces.
	CapacityGPUHours *float64 `json:"capacityGpuHours,omitempty"`
	// CapacityCPUHours is the same for CPUs. A model has none.
	CapacityCPUHours *float64 `json:"capacityCpuHours,omitempty"`
	Costs
}

// Costs are hours at the archiver's present prices. They are all left out if it has none.
type Costs struct {
	// Cost is that of GPUHours and CPUHours. It is left out if any of the GPU-hours have no price.
	Cost *float64 `json:"cost,omitempty"`
	// LostCost is the part of Cost that was lost to failures.
	LostCost *float64 `json:"lostCost,omitempty"`
	// UnpricedGPUHours is the part of GPUHours whose models have no price.
	UnpricedGPUHours float64 `json:"unpricedGpuHours,omitempty"`
	// PartialCost takes the place of Cost if there are UnpricedGPUHours, and is the cost of all the other hours.
	PartialCost float64 `json:"partialCost,omitempty"`
}
