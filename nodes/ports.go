package nodes

import (
	"errors"
	"fmt"

	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/nodes/config"
)

const metricsTitle = "metrics"

// bindPorts binds every address that the new plan listens on, or takes over the
// socket that the old plan has there.
func (c *change) bindPorts() error {
	wanted := map[string][]*transport.Endpoint{}
	want := func(title string, e *transport.Endpoint) {
		if e.Listens() {
			wanted[title] = append(wanted[title], e)
		}
	}
	for title, s := range c.services {
		for _, e := range s.endpoints {
			want(title, e)
		}
	}
	for name, out := range c.next.Outputs {
		for _, to := range out.Destinations {
			want("output "+name, to.Endpoint)
		}
	}
	return errors.Join(c.checkOutputCertificates(), c.bindWithMetrics(wanted))
}

// checkOutputCertificates reads the certificates of new listening outputs, whose senders
// would do so only after the commit.
func (c *change) checkOutputCertificates() error {
	var errs []error
	for _, out := range byName(c.next.Outputs) {
		if old := c.old.Outputs[out.Name]; old != nil && old.Fingerprint == out.Fingerprint {
			continue
		}
		for _, to := range out.Destinations {
			if err := to.CheckServerCertificates(); err != nil {
				errs = append(errs, fmt.Errorf("output %s: %w", out.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}

// bindWithMetrics binds wanted and the metrics address, and gets a listener for
// the metrics if that has changed.
func (c *change) bindWithMetrics(wanted map[string][]*transport.Endpoint) (err error) {
	n, address := c.node, c.next.Metrics
	if address != nil && n.config.ServeMetrics != nil {
		wanted[metricsTitle] = []*transport.Endpoint{{Address: *address}}
	}
	c.ports, err = n.ports.Change(wanted)
	if err != nil {
		return err
	}
	c.undo = append(c.undo, c.ports.Undo)
	if wanted[metricsTitle] == nil || address.Target() == n.metricsAt {
		return nil
	}
	l, err := wanted[metricsTitle][0].Listen()
	if err != nil {
		return fmt.Errorf("%s: %w", metricsTitle, err)
	}
	c.metrics = l
	c.undo = append(c.undo, func() { l.Close() })
	return nil
}

// commitPorts gives up the addresses that the new plan lacks, and moves the metrics.
func (c *change) commitPorts() {
	c.ports.Commit()
	n, address := c.node, c.next.Metrics
	switch {
	case c.metrics != nil:
		n.metricsAt = address.Target()
		n.config.ServeMetrics(c.metrics)
	case address == nil && n.metricsAt != "":
		n.metricsAt = ""
		n.config.ServeMetrics(nil)
	}
}

// serveMetricsEarly lets /healthz answer while the journals are being opened,
// which can take long after a crash.
func (n *Node) serveMetricsEarly(plan *config.Plan) error {
	c := &change{node: n, next: plan}
	if err := c.bindWithMetrics(map[string][]*transport.Endpoint{}); err != nil {
		return err
	}
	c.commitPorts()
	return nil
}
