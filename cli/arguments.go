package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/nodes/config"
	"github.com/spf13/cobra"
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

// addCompletions teaches the shell a command's arguments and its flags' values.
func addCompletions(cmd *cobra.Command, words []string) {
	if len(words) > 0 && words[0] == "FILE" {
		cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			switch {
			case len(args) == 0:
				return []string{"toml"}, cobra.ShellCompDirectiveFilterFileExt
			case len(args) < len(words):
				return namesIn(args, strings.Trim(words[len(args)], "[]"))
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
	}
	directories := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	for flag, complete := range map[string]cobra.CompletionFunc{
		"node": func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			return namesIn(args, "NODE")
		},
		"data-dir": directories, "dir": directories,
		"log-format": choices(logging.Formats), "log-level": choices(logging.Levels),
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, complete) // it may have no such flag
	}
}

func choices(values []string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// namesIn returns the names of one kind in the file that args begin with.
func namesIn(args []string, kind string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if f, err := config.Load(args[0], config.Catalog{}); err == nil {
		names = map[string][]string{
			"NODE":     f.Nodes.Keys,
			"ARCHIVE":  f.Outputs.Keys,
			"PIPELINE": f.Pipelines.Keys,
			"OUTPUT":   slices.Concat(f.Outputs.Keys, f.Filters.Keys),
			"NAME":     slices.Concat(f.Inputs.Keys, f.Pipelines.Keys, f.Filters.Keys, f.Routes.Keys, f.Outputs.Keys),
		}[kind]
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
