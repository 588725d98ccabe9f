package show

import (
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Suspect returns the row of a node on the repair list.
func Suspect(suspect *api.Suspect, now time.Time) Row {
	return Row{
		{column: "cluster", in: allFormats, value: suspect.Cluster},
		{column: "name", in: allFormats, value: suspect.Name},
		{column: "state", in: allFormats, value: suspect.State},
		{column: "score", in: allFormats, value: suspect.Score},
		{column: "incidents", in: allFormats, value: suspect.Incidents},
		{column: "lost_gpu_hours", in: allFormats, value: suspect.LostGPUHours},
		{column: "last", in: bothTables, value: formatAge(suspect.LastAt, now)},
		{column: "last_at", in: csvFile, value: suspect.LastAt},
		{column: "summary", in: allFormats, value: suspect.Summary},
		{column: "last_cause", in: wideAndCSV, value: suspect.LastCause},
	}
}
