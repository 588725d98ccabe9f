package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/config/duration"
	"github.com/taskwire/taskwire/internal/config/settings"
)

func writeTestFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// eachFlag calls visit with every flag of every command, and the words that name that command.
func eachFlag(visit func(command []string, flag *pflag.Flag)) {
	for _, cmd := range allSubcommands(new(app).rootCommand()) {
		command := strings.Fields(cmd.CommandPath())[1:]
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { visit(command, flag) })
	}
}

// configure returns a command with its flags set from all three sources. It does not run the command.
func configure(t *testing.T, command []string, args ...string) *cobra.Command {
	t.Helper()
	cmd, _, err := new(app).rootCommand().Find(command)
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err == nil {
		err = applySettings(cmd)
	}
	if err != nil {
		t.Fatal(err)
	}
	return cmd
}

func takesLengthOfTime(flag *pflag.Flag) bool {
	_, err := duration.Parse(flag.DefValue)
	defaultIsLength := err == nil && flag.DefValue != "0"
	return defaultIsLength || flag.Value.Type() == "duration"
}

func TestEveryLengthOfTimeCanBeGivenInDays(t *testing.T) {
	checked := 0
	eachFlag(func(command []string, flag *pflag.Flag) {
		if !takesLengthOfTime(flag) {
			return
		}
		checked++
		t.Run(strings.Join(command, " ")+" --"+flag.Name, func(t *testing.T) {
			wantTwoDays := func(source string, cmd *cobra.Command) {
				value := cmd.Flag(flag.Name).Value.String()
				if length, _ := duration.Parse(value); length != 48*time.Hour {
					t.Errorf("from the %s it is %s", source, value)
				}
			}
			wantTwoDays("flag", configure(t, command, "--"+flag.Name, "2d"))
			wantTwoDays("file", configure(t, command, "--config", writeTestFile(t, flag.Name+": 2d")))
			t.Setenv(settings.Variable(flag.Name), "2d")
			wantTwoDays("variable", configure(t, command))
		})
	})
	if checked == 0 {
		t.Error("no flag takes a length of time")
	}
}

func TestEveryFlagIsAKeyOfTheSettingsFile(t *testing.T) {
	keys := map[string]bool{}
	eachFlag(func(_ []string, flag *pflag.Flag) { keys[flag.Name] = true })
	var file string
	for key := range keys {
		file += key + ":\n"
	}
	if result := run("version", "--config", writeTestFile(t, file)); result.status != exitOK {
		t.Error(result)
	}

	cmd := configure(t, []string{"silence", "add"}, "--config", writeTestFile(t, "comment: upgrade"))
	if got := cmd.Flag("comment").Value.String(); got != "upgrade" {
		t.Errorf("the comment is %q", got)
	}
}

func TestTheSettingsFileTakesMergeKeysAndDaysInItsTables(t *testing.T) {
	path := writeTestFile(t, `
<<: {cluster: prod, node-group-label: merged}
node-group-label: own
groups:
- &base {id: {label: run}, quiet: 2d}
- {<<: *base, id: {label: 1.10}}
`)
	cmd := configure(t, []string{"replay"}, "--config", path)
	for name, want := range map[string]string{
		"cluster":          "prod",
		"node-group-label": "own",
		"groups":           "- id:\n    label: run\n  quiet: 2d\n- id:\n    label: 1.10\n  quiet: 2d\n",
	} {
		if got := cmd.Flag(name).Value.String(); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestEveryFileOfSettingsIsLimited(t *testing.T) {
	tooLarge := writeTestFile(t, strings.Repeat("# padding\n", 200_000))
	aliases := "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 100) + "]"
	expanding := writeTestFile(t, aliases)
	recursive := writeTestFile(t, "a: &a [*a]")

	// The address is refused after the file has been read, so the archiver never starts.
	archiver := "archiver --database-url postgres://127.0.0.1:none/x "
	for _, command := range []string{
		"version --config", "replay --rules", archiver + "--prices", archiver + "--api-tokens-file",
	} {
		for path, want := range map[string]string{
			tooLarge:  "larger than 1 MiB",
			expanding: "file.yaml:2: the aliases stand for too much",
			recursive: "file.yaml:1: this is nested more than 1000 deep",
		} {
			result := run(append(strings.Fields(command), path)...)
			if result.status != exitBadUsage || !strings.Contains(result.stderr, want) {
				t.Errorf("%s: want %q, got %s", command, want, result)
			}
		}
	}
}

func TestRulesExplainRefusesAnOverlongEvent(t *testing.T) {
	result := run("rules", "explain", writeTestFile(t, `{"id": "`+strings.Repeat("x", 9<<20)))
	if result.status != exitBadUsage || !strings.Contains(result.stderr, "larger than 8 MiB") {
		t.Error(result)
	}
}
