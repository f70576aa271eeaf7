package otlp

import (
	"strconv"
	"strings"

	"github.com/skidway/skidway/event"
)

// A form is how JSON writes a field.
type form uint8

const (
	textForm form = iota
	unsignedForm
	signedForm
	boolForm
	doubleForm
	hexForm
	base64Form
	messageForm
	// pairsForm is KeyValues: a list in OTLP's JSON, an object in an event.
	pairsForm
)

// A member declares a field.
type member struct {
	name     string
	tag      tag
	form     form
	repeated bool
	message  *schema
}

// A schema declares a message.
type schema []member

var (
	requestSchema = schema{list("resource_logs", resourceLogsTag, &schema{
		nested("resource", originTag, &resourceSchema),
		list("scope_logs", childTag, &schema{
			nested("scope", originTag, &scopeSchema),
			list("log_records", childTag, &recordSchema),
			schemaURL,
		}),
		schemaURL,
	})}
	schemaURL = member{name: "schema_url", tag: schemaURLTag}

	resourceSchema     = append(schema{pairs("attributes", resourceAttributesTag)}, resourceInfoSchema...)
	resourceInfoSchema = schema{
		{name: "dropped_attributes_count", tag: 2<<3 | varint, form: unsignedForm},
		list("entity_refs", 3<<3|counted, &schema{
			{name: "schema_url", tag: 1<<3 | counted},
			{name: "type", tag: 2<<3 | counted},
			{name: "id_keys", tag: 3<<3 | counted, repeated: true},
			{name: "description_keys", tag: 4<<3 | counted, repeated: true},
		}),
	}
	scopeSchema = schema{
		{name: "name", tag: 1<<3 | counted},
		{name: "version", tag: 2<<3 | counted},
		pairs("attributes", 3<<3|counted),
		{name: "dropped_attributes_count", tag: 4<<3 | varint, form: unsignedForm},
	}
	recordSchema = schema{
		{name: "time_unix_nano", tag: timeTag, form: unsignedForm},
		{name: "observed_time_unix_nano", tag: observedTag, form: unsignedForm},
		{name: "severity_number", tag: severityNumberTag, form: unsignedForm},
		{name: "severity_text", tag: severityTextTag},
		nested("body", bodyTag, &valueSchema),
		pairs("attributes", attributesTag),
		{name: "dropped_attributes_count", tag: droppedTag, form: unsignedForm},
		{name: "flags", tag: flagsTag, form: unsignedForm},
		{name: "trace_id", tag: traceIDTag, form: hexForm},
		{name: "span_id", tag: spanIDTag, form: hexForm},
		{name: "event_name", tag: eventNameTag},
	}
	pairSchema  = schema{{name: "key", tag: keyTag}, nested("value", valueTag, &valueSchema)}
	valueSchema schema

	responseSchema = schema{nested("partial_success", partialSuccessTag, &schema{
		{name: "rejected_log_records", tag: rejectedTag, form: signedForm},
		{name: "error_message", tag: messageTag},
	})}
)

func init() { // a variable's initializer cannot refer to itself
	valueSchema = schema{
		{name: "string_value", tag: stringTag},
		{name: "bool_value", tag: boolTag, form: boolForm},
		{name: "int_value", tag: intTag, form: signedForm},
		{name: "double_value", tag: doubleTag, form: doubleForm},
		nested("array_value", arrayTag, &schema{list("values", valuesTag, &valueSchema)}),
		nested("kvlist_value", kvlistTag, &schema{pairs("values", valuesTag)}),
		{name: "bytes_value", tag: bytesTag, form: base64Form},
	}
}

func nested(name string, t tag, of *schema) member { return member{name, t, messageForm, false, of} }
func list(name string, t tag, of *schema) member   { return member{name, t, messageForm, true, of} }
func pairs(name string, t tag) member              { return member{name, t, pairsForm, true, &pairSchema} }

// find takes a name in snake_case or lowerCamelCase.
func (s schema) find(name []byte) *member {
	for i := range s {
		if s[i].name == string(name) || isCamel(name, s[i].name) {
			return &s[i]
		}
	}
	return nil
}

func isCamel(camel []byte, snake string) bool {
	for _, c := range camel {
		if 'A' <= c && c <= 'Z' && strings.HasPrefix(snake, "_") {
			snake, c = snake[1:], c+'a'-'A'
		}
		if snake == "" || snake[0] != c {
			return false
		}
		snake = snake[1:]
	}
	return snake == ""
}

// appendMembers appends what a resource or scope has set, as members of a JSON
// object, each followed by a comma.
func (r *reader) appendMembers(dst, message []byte, s schema) []byte {
	for _, m := range s {
		f := r.last(message, m.tag)
		if f.tag == 0 {
			continue
		}
		dst = append(append(append(dst, '"'), m.name...), `":`...)
		switch {
		case m.form == pairsForm:
			dst = r.appendObject(dst, message, m.tag)
		case m.repeated:
			dst = append(dst, '[')
			for rest := message; len(dst) <= r.limit && r.next(&rest, &f); {
				if f.tag == m.tag {
					dst = append(r.appendMember(dst, m, f), ',')
				}
			}
			dst = event.CloseJSON(dst, ']')
		default:
			dst = r.appendMember(dst, m, f)
		}
		dst = append(dst, ',')
	}
	return dst
}

func (r *reader) appendMember(dst []byte, m member, f field) []byte {
	switch m.form {
	case messageForm:
		return event.CloseJSON(r.appendMembers(append(dst, '{'), f.data, *m.message), '}')
	case unsignedForm:
		return strconv.AppendUint(dst, f.number, 10)
	}
	return r.appendQuoted(dst, f.data)
}
