// Package reading turns the settings on how to read a cluster into the
// watcher core's configuration.
package reading

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/grouping"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
)

// Compile returns a usage error that names the first setting that is wrong.
func Compile(cluster string, r services.Reading) (normalize.Config, error) {
	cfg := normalize.Config{
		Cluster: cluster, Labels: keys(r.Labels), Annotations: keys(r.Annotations),
		UserKeys: r.UserKeys, NodeGroupLabel: r.NodeGroupLabel, NormalEvents: r.NormalEvents,
	}
	var errs [4]error
	cfg.Workloads, errs[0] = table[workloads.Entry]("workloads", r.Workloads)
	cfg.Groups, errs[1] = table[grouping.Rule]("groups", r.Groups)
	cfg.Signatures, errs[2] = table[logscan.Killer]("signatures", r.Signatures)
	cfg.SchedulerReasons, errs[3] = table[scheduling.Pattern]("scheduler-reasons", r.SchedulerReasons)
	return cfg, cmp.Or(errs[:]...)
}

func table[T yamlfile.Row](setting, text string) ([]T, error) {
	rows, err := yamlfile.Parse[T](text)
	if err != nil {
		return nil, usage.Errorf("--%s: %w", setting, err)
	}
	return rows, nil
}

// keys matches any of some keys, in which * stands for any characters.
func keys(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimSpace(pattern), "")), `\*`, ".*")
	}
	return regexp.MustCompile("^(?:" + strings.Join(quoted, "|") + ")$")
}
