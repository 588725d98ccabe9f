package recording

import (
	"regexp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/util/times"
)

// earliestYear rules out placeholders, such as the Unix epoch.
const earliestYear = 2000

var (
	// timestampKey matches names like creationTimestamp, lastTransitionTime and finishedAt.
	timestampKey = regexp.MustCompile(`(^time|Time|Timestamp|At)$`)
	// deadlineKey matches the timestamps that can lie in the future. A pod's deletionTimestamp,
	// for example, is the end of its grace period.
	deadlineKey = regexp.MustCompile(`(?i)deletion|deadline|next|expir|renewal|requeue`)
	// skippedKeys hold what users wrote, or lists of field names, rather than what happened.
	skippedKeys = []string{"spec", "annotations", "labels", "data", "fieldsV1"}
)

// latestTimestamp returns the latest time at which something happened, found at any depth of
// a decoded JSON value. It returns the zero time if there is none.
func latestTimestamp(value any) time.Time {
	var latest time.Time
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			latest = times.Latest(latest, latestTimestamp(element))
		}
	case map[string]any:
		for key, member := range value {
			latest = times.Latest(latest, latestTimestampInMember(key, member))
		}
	}
	return latest
}

func latestTimestampInMember(key string, value any) time.Time {
	if slices.Contains(skippedKeys, key) {
		return time.Time{}
	}
	text, isString := value.(string)
	if !isString {
		return latestTimestamp(value)
	}
	if !timestampKey.MatchString(key) || deadlineKey.MatchString(key) {
		return time.Time{}
	}

	timestamp, err := time.Parse(time.RFC3339Nano, text)
	if err != nil || timestamp.Year() < earliestYear {
		return time.Time{}
	}
	return timestamp.UTC()
}
