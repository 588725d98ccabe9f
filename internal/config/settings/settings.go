// Package settings fills in the flags that the command line left unset: first from
// environment variables, and then from a YAML file whose keys are the flags' names.
// So --stuck-grace wins over TASKWIRE_STUCK_GRACE, which wins over the file's
// "stuck-grace" key.
//
// Start at [Apply]. file.go reads the file, and table.go has the flags whose values
// are themselves YAML.
package settings

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// FileFlag is the flag that names the settings file.
const FileFlag = "config"

// Variable returns the name of a flag's environment variable.
func Variable(flag string) string {
	return "TASKWIRE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Apply sets the flags that are still unset from the environment and the settings
// file. Its errors are usage errors.
//
// One file can serve every command, so it may hold any of knownKeys, whether or not
// this command has such a flag.
func Apply(flags *pflag.FlagSet, knownKeys []string) error {
	if err := applyEnvironment(flags); err != nil {
		return err
	}
	path, _ := flags.GetString(FileFlag) // It is empty if there is no such flag.
	if path == "" {
		return nil
	}
	return applyFile(flags, knownKeys, path)
}

func applyEnvironment(flags *pflag.FlagSet) error {
	var unset []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed {
			unset = append(unset, flag)
		}
	})

	for _, flag := range unset {
		variable := Variable(flag.Name)
		value := os.Getenv(variable)
		if value == "" {
			continue
		}
		if err := flags.Set(flag.Name, value); err != nil {
			return usage.Errorf("%s: %s", variable, Expected(flag, value))
		}
	}
	return nil
}

// expectedByType describes the valid values of a flag, by its pflag type.
var expectedByType = map[string]string{
	"duration": "a duration: write it like 90s, 2m or 7d",
	"length":   "a length of time above zero: write it like 36h or 90d",
	"time":     "a time: write it like 2h, 7d, 2026-12-25, '2026-12-25 03:12' or 2026-12-25T03:12:00Z",
	"bool":     "true or false",
	"int":      "a whole number",
	"int64":    "a whole number",
}

// Expected explains why a flag refused a value, as in:
//
//	"120" is not a duration: write it like 90s, 2m or 7d
func Expected(flag *pflag.Flag, value string) string {
	expected, ok := expectedByType[flag.Value.Type()]
	if !ok {
		expected = "valid: " + flag.Usage
	}
	return fmt.Sprintf("%.80q is not %s", value, expected)
}
