package cli

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

const fleetFlag = "fleet"

// fleetFlags are those by which a command reaches a fleet broker, in place of a FILE.
type fleetFlags struct {
	addresses []string
	tls       transport.TLS
	client    *fleet.Client
}

func (f *fleetFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.addresses, fleetFlag, nil, "the `ADDRESS` of a fleet broker's backend, or of several, in place of FILE")
	flags.StringVar((*string)(&f.tls.CA), "tls-ca", "", "the authority (PEM `FILE`) that has signed the fleet broker's certificate")
	flags.StringVar((*string)(&f.tls.Cert), "tls-cert", "", "the operator's certificate (PEM `FILE`)")
	flags.StringVar((*string)(&f.tls.Key), "tls-key", "", "the certificate's private key (PEM `FILE`)")
}

func (f *fleetFlags) given() bool { return f.addresses != nil }

// connect checks the flags, and does no I/O.
func (f *fleetFlags) connect() (*fleet.Client, error) {
	if f.client != nil {
		return f.client, nil
	}
	client := &fleet.Client{Operator: "unnamed"}
	if self, err := user.Current(); err == nil {
		client.Operator = self.Username
	}
	for _, text := range f.addresses {
		address, err := transport.ParseAddress(text)
		if err == nil {
			err = address.Settle(fleet.Schemes...)
		}
		if err != nil {
			return nil, badCall{fmt.Errorf("--fleet: %w", err)}
		}
		var settings *transport.TLS
		if address.Secure() {
			settings = &f.tls
			if f.tls.Cert == "" || f.tls.Key == "" {
				return nil, badCall{errors.New("a fleet broker at tls:// needs --tls-cert and --tls-key; `skidway keygen NAME --role operate` makes them")}
			}
		}
		endpoints, err := transport.Endpoints("--fleet", []transport.Address{address}, settings, transport.Dialing, fleet.Schemes...)
		if err != nil {
			return nil, badCall{errors.New(option.Problems(err)[0].Text)}
		}
		client.Brokers = append(client.Brokers, endpoints...)
	}
	if len(client.Brokers) == 0 {
		return nil, badCall{errors.New("--fleet is empty")}
	}
	f.client = client
	return client, nil
}

// look returns the fleet as it is now, narrowed to node unless that is empty.
func (f *fleetFlags) look(ctx context.Context, node string) (*overview.Fleet, error) {
	client, err := f.connect()
	if err != nil {
		return nil, err
	}
	members, err := client.Members(ctx)
	if err != nil {
		return nil, err
	}
	all := overview.New(members)
	if err := all.Narrow(node); err != nil {
		return nil, badCall{err}
	}
	return all, nil
}

// one returns the process that a name stands for.
func (f *fleetFlags) one(ctx context.Context, name string) (*overview.Process, error) {
	all, err := f.look(ctx, "")
	if err != nil {
		return nil, err
	}
	p, err := all.One(name)
	if err != nil {
		return nil, badCall{err}
	}
	return p, nil
}

// having returns the processes with an output, or with any component of this name.
func having(all *overview.Fleet, name string) []*overview.Process {
	return all.Where(func(p *overview.Process) bool {
		return slices.ContainsFunc(p.Components, func(c fleet.Component) bool { return name == "" && c.Kind == "output" || name != "" && c.Name == name })
	})
}

func dismissCommand() *cobra.Command {
	var flags fleetFlags
	cmd := &cobra.Command{
		Use:   "dismiss NODE",
		Short: "Take a node that is gone for good off a fleet's list",
		Long: `Take a silent node off a fleet's list. What it held no longer counts as at risk.
If it ever reports again, it is listed again.`,
		Example: `  skidway dismiss indexer-2 --fleet unix:///run/skidway/fleet.sock`,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := flags.one(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if !p.Silent {
				return badCall{fmt.Errorf("%s still reports; `skidway top` has the names of those that are silent", p.Title)}
			}
			if err := flags.client.Dismiss(cmd.Context(), p.Member); err != nil {
				return err
			}
			say("dismissed %s, which held %s", p.Title, counted(p.Waiting+p.DeadLetters, "event"))
			return nil
		},
	}
	flags.add(cmd)
	_ = cmd.MarkFlagRequired(fleetFlag) // it has just been added
	return cmd
}
