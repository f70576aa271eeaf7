// Package logging makes the programs' own log, from their flags.
package logging

import (
	"fmt"
	"io"
	"log"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// The values that the flags take.
var (
	Formats = []string{"text", "json"}
	Levels  = []string{"debug", "info", "warn", "error"}
)

// Options are the logging flags. The zero value is text, from info up.
type Options struct {
	JSON  bool
	Level slog.Level
}

// AddFlags adds --log-format and --log-level.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.Func("log-format", "the `FORMAT` of the log on stderr: text (default) or json", func(text string) error {
		o.JSON = text == "json"
		return oneOf(text, Formats)
	})
	flags.Func("log-level", "the lowest `LEVEL` to log: debug, info (default), warn or error", func(text string) error {
		if err := oneOf(strings.ToLower(text), Levels); err != nil {
			return err
		}
		return o.Level.UnmarshalText([]byte(text))
	})
}

func oneOf(text string, choices []string) error {
	if !slices.Contains(choices, text) {
		return fmt.Errorf("choose from %s", strings.Join(choices, ", "))
	}
	return nil
}

// New returns a logger that writes each record to w in one call.
func (o Options) New(w io.Writer) *slog.Logger {
	if o.JSON {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: o.Level}))
	}
	return slog.New(prose{out: log.New(w, "", 0), level: o.Level})
}
