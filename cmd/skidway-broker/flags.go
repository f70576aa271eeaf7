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

// A tableFlag sets a key within a table of the broker's options.
type tableFlag struct {
	name string
	path []string
	// repeats says that the key is a list, which each use of the flag adds to.
	repeats bool
	help    string
}

// tableFlags are by the table's key.
var tableFlags = map[string][]tableFlag{
	"tls": {
		{"tls-ca", []string{"tls", "ca"}, false, "Certificates (PEM `file`) that peers' certificates must be signed by. Without it none is asked for."},
		{"tls-cert", []string{"tls", "cert"}, false, "The broker's certificate (PEM `file`), for a tls:// address."},
		{"tls-key", []string{"tls", "key"}, false, "The certificate's private key (PEM `file`)."},
		{"tls-crl", []string{"tls", "crl"}, false, "A `file` that lists revoked certificates."},
	},
	"allow": {
		{"allow-frontend", []string{"allow", "frontend"}, true, "The `name` in a certificate that is let in at the frontend, and then no others are. Repeat it for each."},
		{"allow-backend", []string{"allow", "backend"}, true, "The same `name` for the backend."},
	},
	"fleet": {
		{"fleet", []string{"fleet", "address"}, true, "The `address` of a fleet broker's frontend, to report to. Repeat it for each."},
		{"fleet-tls-ca", []string{"fleet", "tls", "ca"}, false, "The authority (PEM `file`) that has signed the fleet broker's certificate."},
		{"fleet-tls-cert", []string{"fleet", "tls", "cert"}, false, "The certificate (PEM `file`) to report under."},
		{"fleet-tls-key", []string{"fleet", "tls", "key"}, false, "That certificate's private key (PEM `file`)."},
	},
}

func (f tableFlag) setter(root *option.Node) func(string) error {
	return func(text string) error {
		table, key := root, f.path[len(f.path)-1]
		for _, part := range f.path[:len(f.path)-1] {
			table = child(table, part, option.Table)
		}
		switch {
		case f.repeats:
			list := child(table, key, option.List)
			list.Items = append(list.Items, &option.Node{Text: text})
		case table.Get(key) != nil:
			return errors.New("it is given twice")
		default:
			child(table, key, option.Text).Text = text
		}
		return nil
	}
}

// child returns a table's member, and makes it if need be.
func child(table *option.Node, key string, kind option.Kind) *option.Node {
	if table.Get(key) == nil {
		table.Keys, table.Items = append(table.Keys, key), append(table.Items, &option.Node{Kind: kind})
	}
	return table.Get(key)
}
