package normalize

import (
	"regexp"
	"strings"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/internal/normalize/grouping"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// Settings say how to read a cluster's objects, as the user wrote them. The zero
// value suits most clusters. The tables are YAML, in the forms that
// docs/workloads.md gives.
//
// This type is public as services.Reading, so its fields must keep their names.
type Settings struct {
	// Labels and Annotations are the keys to carry on events. * stands for any characters.
	Labels, Annotations []string
	// UserKeys are the labels and annotations that name a task's user, best first.
	UserKeys []string
	// NodeGroupLabel names a node's group, ahead of the cloud providers' own labels.
	NodeGroupLabel string
	// NormalEvents publishes every Normal Event, not only the few that matter.
	NormalEvents bool
	// HideErrorText keeps the messages of errors in logs out of causes' summaries.
	HideErrorText bool

	// Workloads adds to the table of custom workloads' statuses.
	Workloads string
	// Groups joins pods that have no owner into tasks.
	Groups string
	// Signatures adds to the table of failure signatures that logs are searched for.
	Signatures string
	// SchedulerReasons adds to the table of schedulers' wordings.
	SchedulerReasons string
	// Accelerators adds to the table of resources that count as GPUs and the like.
	Accelerators string
}

// Compile parses the settings into the core's configuration. It returns a usage
// error that names the first setting that is wrong.
func Compile(cluster string, settings Settings) (Config, error) {
	cfg := Config{
		Cluster:        cluster,
		Labels:         compileKeyPatterns(settings.Labels),
		Annotations:    compileKeyPatterns(settings.Annotations),
		UserKeys:       settings.UserKeys,
		NodeGroupLabel: settings.NodeGroupLabel,
		NormalEvents:   settings.NormalEvents,
	}
	var err error
	if cfg.Workloads, err = yamlfile.Parse[workloads.Entry](settings.Workloads); err != nil {
		return cfg, usage.Errorf("--workloads: %w", err)
	}
	if cfg.Groups, err = yamlfile.Parse[grouping.Rule](settings.Groups); err != nil {
		return cfg, usage.Errorf("--groups: %w", err)
	}
	if cfg.Scanner, err = compileScanner(settings); err != nil {
		return cfg, usage.Errorf("--signatures: %w", err)
	}
	if cfg.SchedulerReasons, err = yamlfile.Parse[scheduling.Pattern](settings.SchedulerReasons); err != nil {
		return cfg, usage.Errorf("--scheduler-reasons: %w", err)
	}
	if cfg.Accelerators, err = yamlfile.Parse[accelerator.Entry](settings.Accelerators); err != nil {
		return cfg, usage.Errorf("--accelerators: %w", err)
	}
	return cfg, nil
}

func compileScanner(settings Settings) (logscan.Scanner, error) {
	signatures, err := yamlfile.Parse[logscan.Pattern](settings.Signatures)
	if err != nil {
		return logscan.Scanner{}, err
	}
	quoting := logscan.QuoteErrors
	if settings.HideErrorText {
		quoting = logscan.QuoteNoErrors
	}
	return logscan.NewScanner(signatures, quoting), logscan.Table(signatures).CheckExamples()
}

// compileKeyPatterns returns an expression that matches any of the patterns, in
// which * stands for any characters. It returns nil if there are none.
func compileKeyPatterns(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	alternatives := make([]string, len(patterns))
	for i, pattern := range patterns {
		pattern = strings.ToValidUTF8(strings.TrimSpace(pattern), "")
		alternatives[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	}
	return regexp.MustCompile("^(?:" + strings.Join(alternatives, "|") + ")$")
}
