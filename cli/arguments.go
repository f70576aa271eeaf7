package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/component/option"
)

// declareArguments has each command check and complete its arguments by its
// usage line, in which a word in brackets may be left out.
func declareArguments(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		words := strings.Fields(cmd.Use)[1:]
		addCompletions(cmd, words)
		if cmd.HasSubCommands() {
			declareArguments(cmd)
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		} else if cmd.Args == nil {
			cmd.Args = func(cmd *cobra.Command, args []string) error {
				switch {
				case !cmd.Flags().Changed(fleetFlag) || words[0] != "FILE":
					return checkArguments(words, args)
				case cmd.Flags().Changed("data-dir") || len(args) > 0 && isTopology(args[0]):
					return errors.New("--fleet takes the place of FILE and --data-dir")
				}
				return checkArguments(words[1:], args)
			}
		}
	}
}

func checkArguments(words, args []string) error {
	for i, arg := range args {
		switch {
		case i == len(words):
			return fmt.Errorf("`%s` is one argument too many; put quotes round any that has spaces", arg)
		case arg == "": // as from an unset variable: it must not come to mean everything
			return fmt.Errorf("%s is empty", strings.Trim(words[i], "[]"))
		}
	}
	if len(args) < len(words) && !strings.HasPrefix(words[len(args)], "[") {
		return fmt.Errorf("%s is missing", words[len(args)])
	}
	return nil
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if len(args) == 0 {
		return badCall{fmt.Errorf("`%s` needs one of these after it: %s", cmd.Name(), strings.Join(names, ", "))}
	}
	return badCall{fmt.Errorf("there is no `%s %s`; %s", cmd.Name(), args[0], option.Suggest(args[0], names))}
}
