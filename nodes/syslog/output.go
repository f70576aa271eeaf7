package syslog

import (
	"slices"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/socket"
)

type outputOptions struct {
	Framing frame.Framing `key:"framing" oneof:"line,octet,null" help:"What marks a message in a stream. The default is octet over TLS, else line."`
	MessageOptions
}

// MessageOptions holds the options of an output that writes syslog messages, for embedding.
type MessageOptions struct {
	Header   string `key:"header" default:"rfc5424" oneof:"rfc5424,none" help:"With none, the payload is the whole message."`
	Facility string `key:"facility" default:"user" oneof:"kern,user,mail,daemon,auth,syslog,lpr,news,uucp,cron,authpriv,ftp,ntp,audit,alert,clock,local0,local1,local2,local3,local4,local5,local6,local7" help:"The facility of an event that names none."`
	Severity string `key:"severity" default:"notice" oneof:"emerg,alert,crit,err,warning,notice,info,debug" help:"The severity of an event that names none."`
	App      string `key:"app" help:"The APP-NAME of an event with no app field."`
	BOM      bool   `key:"bom" help:"Marks a MSG that is not plain ASCII as UTF-8 with a byte order mark, which most receivers store as text."`
}

// Message returns what writes an event as these options say.
func (o *MessageOptions) Message() socket.Message {
	if o.Header == "none" {
		return socket.Payload
	}
	h := newHeader(o)
	return func(dst []byte, d component.Delivery, i int) []byte {
		return h.appendMessage(dst, d.Batch().At(i), d.Payload(i))
	}
}

// Output is the syslog output.
var Output = component.DeclareOutput(component.OutputType{
	Name:    "syslog",
	Help:    "Sends RFC 5424 syslog over TCP, UDP, TLS or a Unix socket.",
	Formats: append([]string{format.Message}, slices.DeleteFunc(slices.Clone(format.Text), func(f string) bool { return f == format.Message })...),
	Schemes: schemes,
}, func(o *outputOptions, env component.OutputEnv) (component.Sender, error) {
	message := o.Message()
	return socket.NewSender(socket.Protocol{
		Payloads:  true,
		Datagrams: message.Datagrams(""),
		Stream: func(dst []byte, to *component.Destination, d component.Delivery) []byte {
			return message.AppendAll(dst, d, o.framingFor(to))
		},
	}, env), nil
})

func (o *outputOptions) framingFor(to *component.Destination) frame.Framing {
	switch {
	case o.Framing == frame.Octet || o.Framing == "" && to.Secure():
		return frame.Octet
	case o.Framing == frame.Null:
		return frame.Null
	}
	return frame.Syslog // a line, in which receivers take a zero byte for an end too
}
