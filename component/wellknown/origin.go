// Package wellknown reads the parts of an event that every protocol has, under
// whichever names the event's own protocol gave them: time, severity, host,
// application and message. Templates, conditions and outputs all read them here.
//
// Nothing here allocates for an event, unless a nested string has escapes.
package wellknown

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

// These are tried in order. Each list starts with Skidway's own name, and goes on
// with those of ECS, OpenTelemetry, logging libraries, systemd's journal,
// CEF and Beats.
var (
	hostFields = event.NewAlternatives("host", "host.name", "host.hostname", "resource.host.name", "attributes.host.name", "hostname", "_HOSTNAME",
		"dvchost", "agent.hostname", "beat.hostname")
	appFields = event.NewAlternatives("app", "process.name", "service.name", "resource.service.name", "service", "SYSLOG_IDENTIFIER")
)

// Host returns the name of the machine that e comes from, or nil.
func Host(e event.Event) []byte { return FirstText(e, hostFields) }

// OriginHost is Host for a protocol's header, which has to name some machine. An
// event that names none comes from the one where its file or standard input was
// read, however many relays it has passed since.
func OriginHost(e event.Event) []byte {
	if host := Host(e); host != nil {
		return host
	}
	scheme, rest, _ := bytes.Cut(e.Text(event.Source), []byte("://"))
	if size := bytes.IndexByte(rest, '/'); size > 0 && (string(scheme) == "file" || string(scheme) == "stdin") {
		return rest[:size]
	}
	return nil
}

// App returns the name of the program that wrote e, or nil.
func App(e event.Event) []byte { return FirstText(e, appFields) }

// FirstText returns the first of the fields that holds a number, or a string
// that is not blank.
func FirstText(e event.Event, fields *event.Alternatives) (first []byte) {
	fields.Find(e, func(kind event.Kind, text []byte) bool {
		if kind <= event.Number && len(bytes.TrimSpace(text)) > 0 {
			first = text
		}
		return first != nil
	})
	return first
}
