package main

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/logging"
	"github.com/skidway/skidway/internal/version"
)

const usage = `Usage: skidway-broker --frontend ADDR --backend ADDR [flags]

A fixed point between ZeroMQ peers, with no settings file and no disk.
An ADDR is tcp://HOST:PORT, tls://HOST:PORT or unix://PATH; * is every interface.

  skidway-broker --frontend 'tcp://*:5555' --backend 'tcp://*:5556'

`

// settings are what the flags say.
type settings struct {
	broker.Options
	Metrics *transport.Address `key:"metrics" help:"Where to serve /metrics, /healthz and /readyz, as HOST:PORT."`
	log     logging.Options
}

// parseFlags offers each of a broker's options as a flag, and reads the flags
// as it would a [brokers.NAME] table. It gives pflag.ErrHelp if it has answered
// --help or --version.
func parseFlags(args []string, help io.Writer) (*settings, error) {
	table := &option.Node{Kind: option.Table}
	var curve curveFlags
	flags := pflag.NewFlagSet("skidway-broker", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() { fmt.Fprint(help, usage, flags.FlagUsagesWrapped(100)) }
	for _, spec := range option.Specs(reflect.TypeFor[settings]()) {
		if parts, isTable := tableFlags[spec.Key]; isTable {
			for _, part := range parts {
				flags.Func(part.name, part.help, part.setter(table))
			}
			continue
		}
		if spec.Key == "curve" {
			curve.add(flags)
			continue
		}
		text := spec.Help
		if len(spec.OneOf) > 0 {
			text += " One of " + strings.Join(spec.OneOf, ", ") + "."
		}
		if spec.Default != "" {
			text += " (default " + spec.Default + ")"
		}
		flags.Func(strings.ReplaceAll(spec.Key, "_", "-"), text, tableFlag{path: []string{spec.Key}}.setter(table))
	}
	s := new(settings)
	s.log.AddFlags(flags)
	askedVersion := flags.Bool("version", false, "Print the version.")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if *askedVersion {
		fmt.Fprintln(help, "skidway-broker version", version.Long())
		return nil, pflag.ErrHelp
	}
	if flags.NArg() > 0 {
		return nil, errors.New("there are no arguments, only flags; give the addresses with --frontend and --backend")
	}
	err := option.Decode(table, s)
	if err == nil {
		s.Curve, err = curve.options()
	}
	if err == nil && s.Metrics != nil {
		err = option.At("metrics", s.Metrics.Settle("http", "tcp"))
	}
	return s, err
}

var quotedKey = regexp.MustCompile("`(frontend|backend|topology|metrics|tls|ca|cert|key|crl|fleet|curve\\.[a-z_.]+|[a-z]+_[a-z_]+)`")

// inFlagTerms words a settings file's problems for the command line.
func inFlagTerms(err error) string {
	var lines []string
	for _, problem := range option.Problems(err) {
		lines = append(lines, "skidway-broker: "+quotedKey.ReplaceAllStringFunc(problem.Text, func(quoted string) string {
			key := strings.Trim(quoted, "`")
			switch key {
			case "tls":
				return "TLS"
			case "curve.secret_key":
				return "the content of --" + secretKeyFlag
			case "ca", "cert", "key", "crl":
				key = "tls_" + key
			}
			return "--" + strings.NewReplacer("_", "-", ".", "-").Replace(key)
		}))
	}
	return strings.Join(lines, "\n")
}
