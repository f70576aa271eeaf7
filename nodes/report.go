package nodes

import (
	"cmp"
	"context"
	"net"
	"os"
	"slices"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/nodes/config"
	"github.com/skidway/skidway/nodes/store"
)

// reporting is the node's part in a fleet, under one `fleet` table.
type reporting struct {
	fingerprint string
	stop        context.CancelFunc
	done        chan struct{}
}

// switchReporting starts, moves or ends the reports. The changing lock is held.
func (n *Node) switchReporting(next *config.Reporting) {
	previous := n.reporting
	if previous != nil && next != nil && previous.fingerprint == next.Fingerprint {
		return
	}
	if previous != nil {
		previous.stop()
	}
	if next == nil || n.config.Rescue != nil {
		n.reporting = nil
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	current := &reporting{next.Fingerprint, stop, make(chan struct{})}
	reporter := &fleet.Reporter{
		Brokers: next.Brokers, Name: cmp.Or(n.config.Node, "node"), Instance: n.instance(), Report: n.reporter("fleet", "reports"),
		Describe: func() fleet.Report {
			report := n.Report()
			report.Stopped, report.DataDir = n.stopped.Load(), n.identity.ID
			return report
		},
	}
	if serve := n.config.ServeOperator; serve != nil {
		reporter.Serve = func(ctx context.Context, conn net.Conn, operator string) { serve(ctx, n, conn, operator, next.Allow) }
	}
	n.reporting = current
	go func() {
		defer close(current.done)
		if previous != nil {
			<-previous.done // or the broker would take this for a second process
		}
		reporter.Run(ctx)
	}()
}

// endReporting sends the last report, which has the final counts.
func (n *Node) endReporting() {
	n.stopped.Store(true)
	if r := n.reporting; r != nil {
		r.stop()
		<-r.done
	}
}

// instance tells this node from others with the same certificate. One that stores nothing
// may well have a new data directory each time, and so goes by its host.
func (n *Node) instance() string {
	plan := n.Plan()
	id, _ := os.Hostname() // without it, they go by their ports alone
	for _, b := range byName(plan.Brokers) {
		id += " " + b.Options.Frontend.Target()
	}
	if len(plan.Outputs) > 0 {
		id = n.identity.ID
	}
	return event.HashID([]byte(id + "/" + n.config.Node)).String()[:16]
}

// Report returns what the node tells its fleet.
func (n *Node) Report() fleet.Report { return reportOf(n.Plan(), n.Status()) }

// Report returns what the stopped node would tell its fleet.
func (o *Offline) Report() fleet.Report { return reportOf(o.Plan(), o.Status()) }

// ReadJournals reads every stored record, so that damage is found and counted now and not
// when its turn comes.
func (s *storage) ReadJournals(ctx context.Context) error { return s.store.ReadAll(ctx) }

func reportOf(plan *config.Plan, s Status) fleet.Report {
	r := fleet.Report{Role: cmp.Or(s.Node, "node"), Uptime: s.Time.Sub(s.Started), Stopped: !s.Running, Draining: s.Draining, Findings: s.Findings}
	if plan.Reporting != nil {
		r.Config, r.Allow = plan.Reporting.Config, plan.Reporting.Allow
	}
	add := func(c fleet.Component) { r.Components = append(r.Components, c) }
	addDeadLetters := func(name string, balance store.JournalBalance) {
		if balance.Balance != (observe.Balance{}) {
			add(fleet.Component{Kind: "dead letters", Name: name, Balance: balance.Balance})
		}
	}
	for _, in := range s.Inputs {
		c := fleet.Component{Kind: "input", Name: in.Name, Type: in.Type, Events: in.Counts["events"], Balance: in.Balance}
		if planned := plan.Inputs[in.Name]; planned != nil { // else a reload came between
			c.Ports, c.Fanout = config.FleetPorts(planned.Ports), planned.Fanout
		}
		add(c)
	}
	for _, route := range s.Routes {
		add(fleet.Component{Kind: "route", Name: route.Name, Events: route.Counts["out"], Balance: route.Balance})
	}
	for _, step := range s.Steps {
		addDeadLetters(step.Name, step.DeadLetterBalance)
	}
	for _, out := range s.Outputs {
		c := fleet.Component{
			Kind: "output", Name: out.Name, Type: out.Type, Events: out.Counts["sent"], Idle: min(out.Idle, r.Uptime),
			Resent: out.Balance.Resent, Balance: out.Balance.Balance,
		}
		if planned := plan.Outputs[out.Name]; planned != nil {
			c.Ports = config.FleetPorts(planned.Ports)
		}
		add(c)
		addDeadLetters(out.Name, out.DeadLetterBalance)
	}
	for _, b := range s.Brokers {
		if planned := plan.Brokers[b.Name]; planned != nil {
			add(broker.Describe(planned.Options, b))
		}
	}
	if s.Summaries.Balance != (observe.Balance{}) {
		add(fleet.Component{Kind: "summaries", Name: "open", Balance: s.Summaries.Balance})
	}
	for _, f := range s.Formers {
		add(fleet.Component{
			Kind: f.Kind, Name: f.Name + " (removed)", Type: f.Type, Ports: f.Ports, Removed: true, Idle: r.Uptime,
			Resent: f.Balance.Resent, Balance: f.Balance.Balance,
		})
	}
	for _, o := range s.Orphans {
		if !slices.ContainsFunc(s.Formers, func(f store.Former) bool { return f.Dir == o.Dir && f.Balance.Waiting > 0 }) {
			add(fleet.Component{Kind: "orphan", Name: o.Name, Balance: observe.Balance{Received: o.Events, Waiting: o.Events}})
		}
	}
	return r
}
