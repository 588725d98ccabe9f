package store

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/prices"
)

// fillIn gives a report its rows, its total and its notes. priceList may be nil.
func (f *usageFindings) fillIn(report *api.Usage, priceList *prices.List) {
	for _, group := range f.page {
		row := f.grouping.row(group)
		row.Hours = group.figures(priceList)
		if f.grouping.has("model") {
			row.CapacityCPUHours = nil // A pod with no accelerator has no model, whichever node it is on.
		}
		report.Items = append(report.Items, row)
	}
	report.Total = f.total.figures(priceList)
	if priceList != nil {
		report.Currency = priceList.Currency
	}
	report.Notes = f.notes(priceList)
}

// row returns a row with only the fields that identify a group.
func (g grouping) row(group *usageGroup) api.UsageRow {
	key := group.key
	row := api.UsageRow{
		Cluster:   key.cluster,
		Namespace: key.namespace,
		User:      key.user,
		Kind:      key.kind,
		Cause:     events.CauseCode(key.cause),
		Fault:     events.Fault(key.fault),
		TaskID:    key.taskID,
		TaskName:  group.taskName,
		Model:     key.model,
	}

	start := time.Unix(g.periods[key.period].from, 0).UTC()
	if g.has("day") {
		row.Day = start.Format(time.DateOnly)
	}
	if g.has("month") {
		row.Month = start.Format("2006-01")
	}

	labels := map[string]string{}
	for i, label := range g.labels {
		if value := key.labels[i]; value != "" {
			labels[label] = value
			row.Labels = labels
		}
	}
	return row
}

func (group *usageGroup) figures(priceList *prices.List) api.Hours {
	hours := group.sum().hours()
	if hours.GPUHours > 0 {
		hours.Goodput = rounded(1 - hours.LostGPUHours/hours.GPUHours)
	}
	if hours.Interruptions > 0 && group.period.length() > 0 {
		periodHours := float64(group.period.length()) / secondsPerHour
		hours.MeanHoursBetweenInterruptions = rounded(periodHours / float64(hours.Interruptions))
	}
	if len(group.waits) > 0 {
		slices.Sort(group.waits)
		hours.MedianWaitSeconds = rounded(percentile(group.waits, 0.5))
		hours.P95WaitSeconds = rounded(percentile(group.waits, 0.95))
	}
	if group.capacity != nil {
		offered := group.capacity.hours()
		hours.CapacityGPUHours = &offered.GPUHours
		hours.CapacityCPUHours = &offered.CPUHours
	}
	if priceList != nil {
		hours.Costs = group.costs(priceList)
	}
	return hours
}

func (a usageAmounts) hours() api.Hours {
	const thousandthsPerHour = 1000 * secondsPerHour
	return api.Hours{
		GPUHours:      a.gpu / thousandthsPerHour,
		CPUHours:      a.cpu / thousandthsPerHour,
		LostGPUHours:  a.lostGPU / thousandthsPerHour,
		LostCPUHours:  a.lostCPU / thousandthsPerHour,
		WaitingHours:  a.waiting / secondsPerHour,
		Interruptions: int(a.interruptions),
	}
}

// costs prices a group's hours. If some have no price, the cost of the others is only a part.
func (group *usageGroup) costs(priceList *prices.List) api.Costs {
	var cost, lostCost, unpricedHours float64
	// The order is fixed, so that the sums are rounded alike each time.
	for _, model := range slices.Sorted(maps.Keys(group.amounts)) {
		hours := group.amounts[model].hours()
		cost += hours.CPUHours * priceList.CPUHour()
		lostCost += hours.LostCPUHours * priceList.CPUHour()
		if price, isPriced := priceList.GPUHour(model); isPriced {
			cost += hours.GPUHours * price
			lostCost += hours.LostGPUHours * price
		} else {
			unpricedHours += hours.GPUHours
		}
	}

	if unpricedHours == 0 {
		return api.Costs{Cost: rounded(cost), LostCost: rounded(lostCost)}
	}
	return api.Costs{UnpricedGPUHours: unpricedHours, PartialCost: *rounded(cost)}
}

// rounded keeps six decimals, so that 0.1 * 3 is given as 0.3.
func rounded(value float64) *float64 {
	const scale = 1e6
	return new(math.Round(value*scale) / scale)
}

// notes says what a reader would otherwise misread. priceList may be nil.
func (f *usageFindings) notes(priceList *prices.List) []string {
	var notes []string
	for _, label := range f.unusedLabels {
		notes = append(notes, fmt.Sprintf("No usage in this window has the label %[1]s. "+
			"If your tasks have it, start the watcher with --labels %[1]s: it carries no other labels.", label))
	}
	if models := f.total.unpricedModels(priceList); len(models) > 0 {
		notes = append(notes, "There is no price for "+strings.Join(models, ", ")+", so whatever includes those "+
			"GPU-hours has no cost. Add a price or a default under gpuHour in the archiver's --prices file.")
	}
	if note := f.total.misnamedModelNote(priceList); note != "" {
		notes = append(notes, note)
	}
	if slices.ContainsFunc(f.page, f.lacksTask) {
		notes = append(notes, "A row with no task has the pods that named none, and those that retention had "+
			"removed before usage was kept by task.")
	}
	if f.waitsAreSampled {
		notes = append(notes, fmt.Sprintf("The waits are those of a sample of %d tasks. "+
			"Narrow the window or the filters to count all.", len(f.total.waits)))
	}
	return notes
}

func (f *usageFindings) lacksTask(group *usageGroup) bool {
	return f.grouping.has("task") && group.key.taskID == ""
}

// misnamedModelNote warns of a price that may have been meant for a model which got the default.
// It returns "" if there is none. priceList may be nil.
func (group *usageGroup) misnamedModelNote(priceList *prices.List) string {
	if priceList == nil {
		return ""
	}
	var usedModels []string
	for _, model := range slices.Sorted(maps.Keys(group.amounts)) {
		if model != "" && group.amounts[model].gpu > 0 {
			usedModels = append(usedModels, model)
		}
	}

	atDefault, unused := priceList.Mismatches(usedModels)
	if len(atDefault) == 0 || len(unused) == 0 {
		return ""
	}
	return "The default price is charged for " + strings.Join(atDefault, ", ") + ". The prices also name " +
		strings.Join(unused, ", ") + ", which none of this usage has: check that it is not the same model."
}

// unpricedModels names the models that the group used and that have no price. priceList may be nil.
func (group *usageGroup) unpricedModels(priceList *prices.List) []string {
	if priceList == nil {
		return nil
	}
	var models []string
	for _, model := range slices.Sorted(maps.Keys(group.amounts)) {
		if _, isPriced := priceList.GPUHour(model); !isPriced && group.amounts[model].gpu > 0 {
			models = append(models, cmp.Or(model, "accelerators of unknown model"))
		}
	}
	return models
}
