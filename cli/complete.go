package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/nodes/config"
)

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
