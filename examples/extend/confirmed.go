package main

import (
	"bufio"
	"context"
	"net"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/transport"
)

var confirmedOutput = component.DeclareOutput(
	component.OutputType{Name: "confirmed", Help: "Sends lines to a peer that answers each with a line of its own.", Schemes: transport.Streams},
	func(*struct{}, component.OutputEnv) (component.Sender, error) { return confirmedSender{}, nil },
)

type confirmedSender struct{}

// Traits keeps a send small, so that its answers fit the socket's buffer while it is written.
func (confirmedSender) Traits() component.Traits {
	return component.Traits{Payloads: true, OneLine: true, BatchSize: 1000}
}

func (confirmedSender) Connect(ctx context.Context, to *component.Destination) (component.Conn, error) {
	conn, err := to.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return confirmedConn{conn, bufio.NewReader(conn)}, nil
}

type confirmedConn struct {
	net.Conn
	answers *bufio.Reader
}

func (c confirmedConn) Send(ctx context.Context, d component.Delivery) error {
	defer context.AfterFunc(ctx, func() { c.Close() })() // which ends a read or write
	if _, err := c.Write(d.Lines()); err != nil {
		return err
	}
	for i := range d.Len() {
		if _, err := c.answers.ReadSlice('\n'); err != nil {
			return err
		}
		d.Accept(i, i+1)
	}
	d.Done(nil)
	return nil
}
