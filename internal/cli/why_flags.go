package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// givenNormalizerFlags returns the names of those flags of addNormalizerFlags that have been set.
func givenNormalizerFlags(flags *pflag.FlagSet) []string {
	var normalizerFlags pflag.FlagSet
	addNormalizerFlags(&normalizerFlags, new(normalize.Settings))

	var names []string
	normalizerFlags.VisitAll(func(flag *pflag.Flag) {
		if flags.Changed(flag.Name) {
			names = append(names, flag.Name)
		}
	})
	return names
}

// reportFlagsThatNeedFiles is for a `why` that asks the archive, whose causes the watcher has already worded with its
// own settings. It refuses --hide-error-text, since going on would print what the user wanted to keep out.
func (a *app) reportFlagsThatNeedFiles(options *whyOptions) error {
	const hideErrorText = "hide-error-text"
	if slices.Contains(options.typedNormalizerFlags, hideErrorText) && options.replay.watcher.Reading.HideErrorText {
		return usage.Errorf("--%s works only with --from, because the archive has causes as the watcher worded them: "+
			"give it to the watcher", hideErrorText)
	}
	for _, name := range options.typedNormalizerFlags {
		fmt.Fprintf(a.stderr, "--%s has no effect without --from: give it to the watcher.\n", name)
	}
	return nil
}
