package rules

import (
	"fmt"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/config/duration"
	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// maxDays is the longest that the days of a duration may be: ten years.
const maxDays = 3650 * 24 * time.Hour

// ParseDuration reads a duration such as 90s, 7d or 1d12h. The syntax is that of
// [duration.Parse], except that a leading "+" is allowed and there are at most 3650 days.
func ParseDuration(text string) (time.Duration, error) {
	unsigned := strings.TrimPrefix(text, "+")
	length, err := duration.Parse(unsigned)
	if err != nil || hasTooManyDays(unsigned) {
		return 0, fmt.Errorf("%.80q is not a duration: write it like 90s, 2m or 7d", text)
	}
	return length, nil
}

func hasTooManyDays(text string) bool {
	number, _, hasDays := strings.Cut(text, "d")
	if !hasDays {
		return false
	}
	days, err := duration.Parse(number + "d")
	return err != nil || days > maxDays
}

// readDuration reads a value of the rules file with [ParseDuration].
func readDuration(target *time.Duration) yamlfile.Reader {
	return yamlfile.Scalar(func(text string) error {
		length, err := ParseDuration(text)
		if err != nil {
			return err
		}
		*target = length
		return nil
	})
}
