package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/cli/internal/logstash"
	"github.com/skidway/skidway/filter/geoip"
	"github.com/skidway/skidway/nodes/config"
)

var ecsModes = []string{"disabled", "v8"}

// An importCall is one run of `import logstash`.
type importCall struct {
	logstash.Options
	databases []string
	out       string
}

func importCommand(catalog config.Catalog) *cobra.Command {
	c := importCall{Options: logstash.Options{Catalog: catalog}}
	cmd := &cobra.Command{
		Use:   "logstash PATH",
		Short: "Convert a Logstash configuration into a topology",
		Long: `Convert a Logstash file, a conf.d folder or a pipelines.yml, and write the
topology to stdout. Each difference is listed on stderr. If something cannot be
converted, the exit code is 1, and check refuses the topology at that spot.`,
		Example: `  skidway import logstash /etc/logstash/conf.d > topology.toml
  skidway import logstash pipelines.yml --ecs v8 --geoip GeoLite2-City.mmdb --out site`,
		RunE: func(_ *cobra.Command, args []string) error { return c.run(args[0]) },
	}
	cmd.Flags().StringVar(&c.ECS, "ecs", "", "the `MODE` that Logstash ran in: disabled or v8 (default: the likelier)")
	cmd.Flags().StringVar(&c.Patterns, "patterns", "", "the `DIR` of the grok patterns that Logstash bundles")
	cmd.Flags().StringArrayVar(&c.databases, "geoip", nil, "a MaxMind `FILE` in place of the one that Logstash bundles; twice for cities and networks")
	cmd.Flags().StringVar(&c.out, "out", "", "a `DIR` for the programs that ruby filters become, and for topology.toml")
	_ = cmd.RegisterFlagCompletionFunc("ecs", choices(ecsModes)) // the flag is there
	parent := &cobra.Command{Use: "import", Short: "Convert another shipper's configuration", Example: cmd.Example}
	parent.AddCommand(cmd)
	return parent
}

func (c *importCall) run(path string) error {
	if err := c.settleFlags(); err != nil {
		return badCall{err}
	}
	result, err := logstash.Import(path, c.Options)
	if err != nil {
		return config.AsError(err)
	}
	if err := c.write(result); err != nil {
		return err
	}
	for _, remark := range result.Remarks {
		say("%s", remark)
	}
	if count := result.Unconverted(); count > 0 {
		return fmt.Errorf("%s could not be converted; look for `unconverted` in the topology", counted(count, "part"))
	}
	return nil
}

// settleFlags makes paths absolute, since the topology may be saved anywhere.
func (c *importCall) settleFlags() (err error) {
	if c.ECS != "" && !slices.Contains(ecsModes, c.ECS) {
		return errors.New("--ecs must be disabled or v8")
	}
	settle := func(path *string) {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	settle(&c.out)
	settle(&c.Patterns)
	if _, missing := os.Stat(c.Patterns); c.Patterns != "" {
		err = errors.Join(err, missing)
	}
	for _, path := range c.databases {
		settle(&path)
		if db, bad := geoip.Open(path); bad != nil {
			return bad
		} else if db.IsOfNetworks() {
			c.ASNDatabase = path
		} else {
			c.CityDatabase = path
		}
	}
	c.Programs = c.out != ""
	return err
}

func (c *importCall) write(result *logstash.Result) error {
	programDir, files := c.out, result.Programs
	if c.out != "" {
		if isStdoutIn(c.out) {
			programDir = ""
		} else {
			files["topology.toml"] = result.Topology("")
		}
		if err := writeNewFiles(c.out, files); err != nil {
			return err
		}
	}
	_, err := fmt.Print(result.Topology(programDir))
	return err
}

// isStdoutIn reports whether the shell has sent stdout to a file in dir.
func isStdoutIn(dir string) bool {
	stdout, err := os.Stdout.Stat()
	entries, _ := os.ReadDir(dir) // it may not exist yet
	return err == nil && slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && os.SameFile(info, stdout)
	})
}

// writeNewFiles writes none if one exists with another content, which may be a person's work.
func writeNewFiles(dir string, files map[string]string) error {
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if old, err := os.ReadFile(filepath.Join(dir, name)); err != nil {
			missing = append(missing, name)
		} else if string(old) != files[name] {
			return alreadyExists(filepath.Join(dir, name))
		}
	}
	err := os.MkdirAll(dir, 0o755)
	for i := 0; i < len(missing) && err == nil; i++ {
		err = createFile(filepath.Join(dir, missing[i]), []byte(files[missing[i]]), 0o644)
	}
	return err
}
