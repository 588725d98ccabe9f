package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// shellSafeWord matches the words that may be offered as completions. The shells' completion scripts expand what they
// are given, so a name from the cluster such as "$(reboot)" must never be offered.
var shellSafeWord = regexp.MustCompile(`^[\pL\pN][\pL\pN._@:/-]*$`)

// completions returns the words that complete what has been typed, and tells the shell not to offer file names. In a
// list such as "pending,r" it completes the last item, and leaves out the words that are already in the list.
func completions(words []string, typed string) ([]string, cobra.ShellCompDirective) {
	listSoFar := typed[:strings.LastIndex(typed, ",")+1]
	alreadyListed := strings.Split(listSoFar, ",")

	var offers []string
	for _, word := range words {
		if !shellSafeWord.MatchString(word) || slices.Contains(alreadyListed, word) {
			continue
		}
		if offer := listSoFar + word; strings.HasPrefix(offer, typed) {
			offers = append(offers, offer)
		}
	}
	slices.Sort(offers)
	return slices.Compact(offers), cobra.ShellCompDirectiveNoFileComp
}

func mustRegisterCompletion(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag's name is misspelt.
	}
}

// completeFlagFromWords makes a flag complete from a fixed list.
func completeFlagFromWords(cmd *cobra.Command, flag string, words ...string) {
	complete := func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completions(words, typed)
	}
	mustRegisterCompletion(cmd, flag, complete)
}

// completeChoiceFlags makes every flag whose value is a choice complete from its words, in cmd and all its
// subcommands.
func completeChoiceFlags(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*choice); ok {
			completeFlagFromWords(cmd, flag.Name, value.allowed...)
		}
	})
	for _, subcommand := range cmd.Commands() {
		completeChoiceFlags(subcommand)
	}
}
