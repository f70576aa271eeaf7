package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/topologies"
)

func initCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "init [NAME]",
		Short: "Write one of the ready topologies, or list them",
		Long: `Write the ready topology NAME to NAME.toml. Without a NAME, list them.
A file that exists is never overwritten.`,
		Example: `  skidway init
  skidway init two-brokers
  skidway init two-brokers --output topology.toml`,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			for _, name := range topologies.Names() {
				if len(args) == 0 {
					names = append(names, cobra.CompletionWithDesc(name, topologies.Summary(name)))
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return listTopologies()
			}
			name := strings.TrimSuffix(args[0], ".toml")
			content := topologies.Read(name)
			if content == "" {
				return badCall{fmt.Errorf("there is no ready topology `%s`; %s", name, option.Suggest(name, topologies.Names()))}
			}
			path = cmp.Or(path, name+".toml")
			if path == "-" {
				_, err := fmt.Print(content)
				return err
			}
			if err := createFile(path, []byte(content), 0o644); err != nil {
				return err
			}
			say("Wrote %s. Its first lines say how to run it, and `skidway graph %[1]s` draws it.", path)
			return nil
		},
	}
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `FILE` to write, or - for stdout (default: NAME.toml)")
	return cmd
}

func listTopologies() error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, name := range topologies.Names() {
		fmt.Fprintf(table, "%s\t%s\n", name, topologies.Summary(name))
	}
	defer say("\nWrite one with: skidway init NAME")
	return table.Flush()
}

func alreadyExists(path string) error {
	return fmt.Errorf("%s already exists, and is never overwritten; move it away or choose another name", path)
}

// createFile writes a file that must be new, whole or not at all.
func createFile(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return alreadyExists(path)
	} else if err != nil {
		return err
	}
	_, err = file.Write(content)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		os.Remove(path)
	}
	return err
}
