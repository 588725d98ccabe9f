package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/settings.md")

func TestTheSettingsPageListsEveryFlag(t *testing.T) {
	const path, mark = "../../docs/settings.md", "<!-- The rest is generated: go test ./internal/cli -update -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	intro, _, _ := strings.Cut(string(page), mark)
	want := intro + mark
	root := (&app{}).root()
	all := []*cobra.Command{root}
	for _, cmd := range root.Commands() {
		all = append(append(all, cmd), cmd.Commands()...)
	}
	for _, cmd := range all {
		if cmd == root {
			want += "\n## Every command\n"
		} else {
			want += fmt.Sprintf("\n## `%s`\n\n%s.\n", strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "taskwire "), cmd.Short)
		}
		if !cmd.HasAvailableLocalFlags() {
			continue
		}
		want += "\n| flag | default | meaning |\n|---|---|---|\n"
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			name, value := "`--"+f.Name+"`", "`"+f.DefValue+"`"
			if f.Shorthand != "" {
				name += ", `-" + f.Shorthand + "`"
			}
			if f.DefValue == "" || f.DefValue == "[]" || f.DefValue == "false" || f.DefValue == "0" {
				value = ""
			}
			if _, meaning := pflag.UnquoteUsage(f); !f.Hidden {
				want += fmt.Sprintf("| %s | %s | %s |\n", name, value, meaning)
			}
		})
	}
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Error("docs/settings.md is stale: run go test ./internal/cli -update")
	}
}
