// Package syslog receives syslog in every dialect, and sends RFC 5424.
package syslog

import (
	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/socket"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/parse"
)

var (
	schemes   = []string{"tcp", "udp", "tls", "unix"}
	hostField = event.NameOf("host")
)

type inputOptions struct {
	socket.Listen
	UnixSocket string `key:"unix_socket" default:"datagram" oneof:"datagram,stream" help:"The kind of socket at a unix:// address. /dev/log is a datagram socket."`
	socket.Streams
}

// Input is the syslog input.
var Input = component.DeclareInput(component.InputType{
	Name: "syslog",
	Help: "Receives syslog over TCP, UDP, TLS or a Unix socket, telling framing and dialect per message.",
}, func(o *inputOptions, env component.InputEnv) (component.Input, error) {
	return socket.NewInput(socket.Config{
		Listen: o.Listen, Streams: o.Streams, Schemes: schemes, UnixDatagrams: o.UnixSocket == "datagram",
		Framing: frame.Syslog, Stream: newHandler(env.Records), Datagram: NewMessageHandler(env.Records),
	}, env)
})

// NewMessageHandler returns the Handler for syslog messages that come whole, as in
// a datagram or a RELP frame. Senders may end those as they would a line.
func NewMessageHandler(records *component.Records) socket.Handler {
	handle := newHandler(records)
	return func(b *component.Builder, r socket.Record) {
		r.Data = frame.TrimEnd(r.Data)
		if len(r.Data) > 0 {
			handle(b, r)
		}
	}
}

func newHandler(records *component.Records) socket.Handler {
	headers := parse.NewSyslog(records.Timezone)
	return func(b *component.Builder, r socket.Record) {
		e, text := r.Begin(b)
		if msg := headers.Header(e, text); msg.Len > 0 {
			b.Parse(e, msg)
		} else {
			e.Set(event.Message, msg)
		}
		if host := e.Batch().Key(hostField); e.IndexOf(host) < 0 {
			e.Append(host, e.Batch().PutString(r.Peer.Host))
		}
		b.Finish(e)
	}
}
