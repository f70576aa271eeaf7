package filter

import (
	"bytes"
	"net/netip"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// An ecsGroup holds the names that one parser or input gives. An application may
// use "path" or "name" for anything, so most groups apply only to an event that
// has their source's marks.
type ecsGroup struct {
	// The event must have all of these fields, and one of those if there are any.
	all, oneOf []string
	names      []ecsName
}

// An ecsName says where a top-level field goes if its value has the right form.
// Of several for one field, the first that applies wins.
type ecsName struct {
	from, to string
	form     ecsForm
}

// An ecsForm returns v as its ECS field holds it, or false if it cannot hold it.
// A store would refuse the whole event for a value of the wrong type.
type ecsForm func(e event.Event, v event.Value) (event.Value, bool)

var ecsGroups = []ecsGroup{
	{all: []string{"client"}, oneOf: []string{"method", "request", "status"}, names: []ecsName{ // access
		{"client", "source.address", asText},
		{"forwarded_for", "http.request.headers.x-forwarded-for", asText},
		{"vhost", "destination.address", asText},
		{"ident", "apache.access.user.identity", asText},
		{"method", "http.request.method", asText},
		{"path", "url.original", asText},
		{"protocol", "http.version", asHTTPVersion},
		{"status", "http.response.status_code", asWhole},
		{"bytes", "http.response.body.bytes", asWhole},
		{"referrer", "http.request.referrer", asText},
		{"agent", "user_agent.original", asText},
	}},
	{all: []string{"cef_version"}, names: []ecsName{
		{"cef_version", "cef.version", asText},
		{"vendor", "observer.vendor", asText},
		{"product", "observer.product", asText},
		{"product_version", "observer.version", asText},
		{"class", "event.code", asText},
		{"name", "cef.name", asText},
		{"cef_severity", "event.severity", asWhole},
		{"cef_severity", "cef.severity", asText},
		{"src", "source.ip", asAddress},
		{"spt", "source.port", asWhole},
		{"shost", "source.domain", asText},
		{"smac", "source.mac", asText},
		{"suser", "source.user.name", asText},
		{"in", "source.bytes", asWhole},
		{"dst", "destination.ip", asAddress},
		{"dpt", "destination.port", asWhole},
		{"dhost", "destination.domain", asText},
		{"dmac", "destination.mac", asText},
		{"duser", "destination.user.name", asText},
		{"out", "destination.bytes", asWhole},
		{"dvc", "observer.ip", asAddress},
		{"dvchost", "observer.hostname", asText},
		{"act", "event.action", asText},
		{"outcome", "event.outcome", asText},
		{"reason", "event.reason", asText},
		{"proto", "network.transport", asText},
		// The extension is ext_app only if the syslog header has taken its name.
		{"ext_app", "network.protocol", asText},
		{"request", "url.original", asText},
		{"requestMethod", "http.request.method", asText},
		{"requestClientApplication", "user_agent.original", asText},
		{"fname", "file.name", asText},
		{"filePath", "file.path", asText},
		{"msg", "message", asText},
	}},
	{all: []string{"facility"}, names: []ecsName{ // syslog with a priority
		{"facility", "log.syslog.facility.code", asWhole},
		{"facility", "log.syslog.facility.name", asText},
		{"sequence", "event.sequence", asWhole},
	}},
	{oneOf: []string{"facility", "host"}, names: []ecsName{ // any syslog
		{"app", "process.name", asProgram},
		{"pid", "process.pid", asWhole},
		{"pid", "log.syslog.procid", asText},
		{"msgid", "log.syslog.msgid", asText},
		{"sd", "log.syslog.structured_data", asObject},
		{"timezone", "event.timezone", asText},
	}},
	{all: []string{"pod"}, names: []ecsName{
		{"pod", "orchestrator.resource.name", asText},
		{"namespace", "orchestrator.namespace", asText},
	}},
	{all: []string{"stream"}, names: []ecsName{ // Docker
		{"attrs", "container.labels", asObject},
	}},
	{names: []ecsName{
		{"severity", "log.level", asLevelName},
		{"level", "log.level", asLevelName},
		{"severity_number", "event.severity", asLevelNumber},
		{"severity", "event.severity", asLevelNumber},
		{"level", "event.severity", asLevelNumber},
		{"full_message", "event.original", asText},
		{"observed_timestamp", "event.created", asTime},
		{"event_name", "event.action", asText},
		{"trace_id", "trace.id", asText},
		{"span_id", "span.id", asText},
		// ECS has objects of these names, beside which an index takes no text.
		{"host", "host.name", asText},
		{"user", "user.name", asText},
		{"client", "client.address", asText},
		{"container", "container.id", asContainerID},
		{"container", "container.name", asText},
		{"error", "error.message", asText},
		{"process", "process.name", asText},
		{"service", "service.name", asText},
		{"url", "url.original", asText},
		{"user_agent", "user_agent.original", asText},
	}},
}

// ecsObjects are the objects that the ecs rule or Beats make. A plain value that
// still has one of these names goes under labels.
var ecsObjects = []string{
	"agent", "apache", "cef", "client", "cloud", "container", "destination", "ecs", "error", "event", "file", "host", "http", "input", "log",
	"network", "observer", "orchestrator", "process", "service", "source", "span", "trace", "url", "user", "user_agent",
}

func asText(_ event.Event, v event.Value) (event.Value, bool) { return v, v.Kind <= event.Bool }

func asObject(_ event.Event, v event.Value) (event.Value, bool) { return v, v.Kind == event.Object }

// asWhole takes a whole number that fits in 64 bits, also as text.
func asWhole(e event.Event, v event.Value) (event.Value, bool) {
	const mostDigits = 18
	text := e.Batch().Bytes(v)
	return v.As(event.Number), len(text) <= mostDigits && event.IsNumber(text) && !bytes.ContainsAny(text, ".eE")
}

func asAddress(e event.Event, v event.Value) (event.Value, bool) {
	var address netip.Addr
	err := address.UnmarshalText(e.Batch().Bytes(v))
	return v, err == nil && address.IsValid() && address.Zone() == ""
}

func asTime(e event.Event, v event.Value) (event.Value, bool) {
	return v, timestamp.IsRFC3339(e.Batch().Bytes(v))
}

func asHTTPVersion(e event.Event, v event.Value) (event.Value, bool) {
	const prefix = "HTTP/"
	if !bytes.HasPrefix(e.Batch().Bytes(v), []byte(prefix)) {
		return v, false
	}
	return v.Slice(len(prefix), int(v.Len)), true
}

func asContainerID(e event.Event, v event.Value) (event.Value, bool) {
	const digits = 64
	return v, v.Len == digits && len(bytes.Trim(e.Batch().Bytes(v), "0123456789abcdef")) == 0
}

var cefVersion = event.NameOf("cef_version")

// asProgram leaves alone CEF's extension "app", which is a protocol. A syslog
// header's stands before the CEF header.
func asProgram(e event.Event, v event.Value) (event.Value, bool) {
	if version, isCEF := e.Get(cefVersion); isCEF {
		for _, f := range e.Fields() {
			if f.Value == version {
				return v, false
			} else if f.Value == v {
				break
			}
		}
	}
	return asText(e, v)
}

// asLevelName takes the name of e's severity, or any word if e has no known severity.
func asLevelName(e event.Event, v event.Value) (event.Value, bool) {
	text := bytes.TrimSpace(e.Batch().Bytes(v))
	return v, v.Kind == event.String && !event.IsNumber(text) && wellknown.SeverityNamed(text) == wellknown.SeverityOf(e)
}

// asLevelNumber takes a number if e has a known severity, whose name will stand in log.level.
func asLevelNumber(e event.Event, v event.Value) (event.Value, bool) {
	number, ok := asWhole(e, v)
	return number, ok && wellknown.SeverityOf(e) != 0
}
