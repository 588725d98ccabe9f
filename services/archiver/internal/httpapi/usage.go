package httpapi

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/csvtext"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

func (s server) usage(r *http.Request) (any, error) {
	query, err := usageParams.parse(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	groupBy := strings.Split(cmp.Or(query.Filters["by"], "namespace"), ",")
	if err := api.CheckUsageGroups(groupBy); err != nil {
		return nil, usageParams.badParameter("by", err.Error())
	}

	answer := func(r *http.Request) (any, error) { return s.usageReport(r, query, groupBy) }
	if wantsCSV(query) && query.Filters["limit"] == "" {
		query.Limit = 0 // A file has no next page.
		return inTurn(s.wholeReports, answer)(r)
	}
	return answer(r)
}

func wantsCSV(query store.Query) bool { return query.Filters["format"] == "csv" }

func (s server) usageReport(r *http.Request, query store.Query, groupBy []string) (any, error) {
	report, err := s.db.Usage(r.Context(), query, groupBy, s.prices.Current())
	if err != nil {
		return nil, err
	}
	if s.prices.IsOutdated() {
		report.Notes = append(report.Notes, "These costs are at the earlier prices, because the archiver's "+
			"--prices file has changed and cannot be used. Its log says why.")
	}
	if query.Limit != 0 {
		paginateRanking(&report.List, query)
	}
	if wantsCSV(query) {
		return usageCSV(&report), nil
	}
	return report, nil
}

// usageCSV writes a report as `taskwire usage -o csv` prints it and as the page downloads it.
func usageCSV(report *api.Usage) csvFile {
	report.SortByTime()

	// Writing to a buffer cannot fail.
	var file bytes.Buffer
	names, _ := usageLine(report, &api.UsageRow{})
	_ = csvtext.WriteLine(&file, names)
	for i := range report.Items {
		_, values := usageLine(report, &report.Items[i])
		_ = csvtext.WriteLine(&file, values)
	}
	return file.Bytes()
}

// usageLine returns the names of the columns, and a row's values. Scripts count the columns, so a new one goes last.
func usageLine(report *api.Usage, row *api.UsageRow) (names, values []any) {
	add := func(name string, value any) {
		names = append(names, name)
		values = append(values, value)
	}
	for _, field := range report.By {
		if field != "task" {
			add(field, row.Group(field))
			continue
		}
		if !slices.Contains(report.By, "namespace") {
			add("namespace", row.Namespace)
		}
		add("task_name", row.TaskName)
		add("task_id", row.TaskID)
	}

	add("gpu_hours", row.GPUHours)
	add("cpu_hours", row.CPUHours)
	add("lost_gpu_hours", row.LostGPUHours)
	add("lost_cpu_hours", row.LostCPUHours)
	add("waiting_hours", row.WaitingHours)
	add("since", report.Since)
	add("until", report.Until)
	add("goodput", row.Goodput)
	add("interruptions", row.Interruptions)
	add("mean_hours_between_interruptions", row.MeanHoursBetweenInterruptions)
	add("median_wait_seconds", row.MedianWaitSeconds)
	add("p95_wait_seconds", row.P95WaitSeconds)
	add("capacity_gpu_hours", row.CapacityGPUHours)
	add("capacity_cpu_hours", row.CapacityCPUHours)
	if !report.HasPrices() {
		return names, values
	}

	var partialCost *float64 // The cell is empty where the JSON leaves the field out.
	if row.PartialCost > 0 {
		partialCost = &row.PartialCost
	}
	add("cost", row.Cost)
	add("lost_cost", row.LostCost)
	add("currency", report.Currency)
	add("unpriced_gpu_hours", row.UnpricedGPUHours)
	add("partial_cost", partialCost)
	return names, values
}
