package fleet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// Actions are what `fleet.allow` can list.
var Actions = []string{"tap", "search", "replay", "purge", "drain"}

// Options is the `fleet` table of a node or broker.
type Options struct {
	Address []transport.Address `key:"address" required:"true" help:"The frontends of the fleet brokers to report to, as tls:// or unix://."`
	TLS     *transport.TLS      `key:"tls" help:"Certificates for tls:// addresses. The process reports under the name in its own."`
	Allow   []string            `key:"allow" help:"What operators may do here through the fleet: tap, search, replay, purge or drain. By default they only see figures and faults."`
}

// Endpoints checks the options, and returns where to dial.
func (o *Options) Endpoints() ([]*transport.Endpoint, error) {
	endpoints, err := transport.Endpoints("address", o.Address, o.TLS, transport.Dialing, Schemes...)
	errs := []error{err}
	for _, e := range endpoints {
		errs = append(errs, option.At("address", CheckSide(e, o.TLS)))
	}
	for _, action := range o.Allow {
		if !slices.Contains(Actions, action) {
			errs = append(errs, option.At("allow", fmt.Errorf("has no action %q; %s", action, option.Suggest(action, Actions))))
		}
	}
	return endpoints, errors.Join(errs...)
}

// Schemes are those by which a peer is known: by its certificate, or by a file's permissions.
var Schemes = []string{"tls", "unix"}

// CheckSide refuses an address of a fleet at which a peer would not be known.
func CheckSide(e *transport.Endpoint, settings *transport.TLS) error {
	switch {
	case e.Scheme == "unix" && !e.HasFile():
		return errors.New("is an abstract socket, which every user of the machine can reach; name a file")
	case e.Secure() && (settings == nil || settings.Cert == "" || e.Listens() && settings.CA == ""):
		return errors.New("needs `ca`, `cert` and `key`, since a fleet knows each peer by its certificate; `skidway keygen` makes them")
	}
	return nil
}
