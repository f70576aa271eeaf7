package fleet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/skidway/skidway/component/diagnosis"
	"github.com/skidway/skidway/component/transport"
)

// A Client is an operator of a fleet. It is safe for concurrent use.
type Client struct {
	// Brokers are backends, which are tried in turn.
	Brokers []*transport.Endpoint
	// Operator is used where the client has no certificate.
	Operator string
}

func (c *Client) ask(ctx context.Context, r request) (conn *transport.Conn, a answer, _ error) {
	r.Caller = c.Operator
	var errs []error
	for _, broker := range c.Brokers {
		conn, a, err := ask(ctx, broker, r)
		if err == nil {
			return conn, a, nil
		}
		if !errors.As(err, new(refusal)) {
			err = fmt.Errorf("cannot use the fleet broker %s: %w", broker, err)
		}
		if denied, ok := errors.AsType[*net.OpError](err); ok && denied.Op == "remote error" {
			err = fmt.Errorf("%w; it takes only a certificate of its authority with the role operate, and its log has the cause", err)
		}
		errs = append(errs, err)
	}
	return nil, a, errors.Join(errs...)
}

// Members returns every member with its latest report, in no order.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	conn, a, err := c.ask(ctx, request{Verb: verbMembers})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Abort)()
	var members []Member
	for in := bufio.NewReaderSize(conn, 64<<10); len(members) < a.Entries; {
		_ = conn.SetReadDeadline(time.Now().Add(answerTimeout)) // the read reports a closed socket
		var e entry
		if err := receive(in, maxMessage+2*maxRequest, &e); err != nil {
			return nil, fmt.Errorf("the fleet broker stopped answering: %w", err)
		}
		m := Member{Name: e.Name, Instance: e.Instance, Age: e.Age, Silent: e.Silent, Dismissed: e.Dismissed, Outdated: e.Outdated}
		if err := decode(e.Report, &m.Report); err != nil {
			m.Unreadable = true
			m.Findings = []diagnosis.Finding{{State: "FAULT", Severity: diagnosis.Critical, Summary: "its report cannot be read", Causes: []string{err.Error()}}}
		}
		members = append(members, m)
	}
	return members, nil
}

// Dismiss has a silent member no longer shown, until it reports again.
func (c *Client) Dismiss(ctx context.Context, m Member) error {
	var errs []error
	for _, broker := range c.Brokers {
		one := Client{[]*transport.Endpoint{broker}, c.Operator}
		conn, _, err := one.ask(ctx, request{Verb: verbDismiss, Name: m.Name, Instance: m.Instance})
		if err == nil {
			conn.Close()
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Call returns a connection to a member's Reporter.Serve.
func (c *Client) Call(ctx context.Context, m Member) (net.Conn, error) {
	conn, _, err := c.ask(ctx, request{Verb: verbCall, Name: m.Name, Instance: m.Instance})
	if err != nil {
		return nil, err
	}
	return conn, nil
}
