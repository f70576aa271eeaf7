package main

import (
	"errors"

	"github.com/skidway/skidway/component/option"
)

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
