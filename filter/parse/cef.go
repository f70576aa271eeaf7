package parse

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
)

var (
	cefHeader = namesOf("cef_version vendor product product_version class name cef_severity")

	cefHeaderEscapes = &escapes{'|': '|', '\\': '\\'}
	cefValueEscapes  = &escapes{'=': '=', '|': '|', '\\': '\\', 'n': '\n', 'r': '\r'}
	cefKey           = classOf(letterBytes + digitBytes + "_.-[],")
)

// longestCEFPrefix bounds the search for CEF: after a header of no known form.
const longestCEFPrefix = 256

// cef reads ArcSight's Common Event Format, bare or after a syslog header.
type cef struct {
	times  TimeReader
	header []event.Name
	// names has the extensions that do not keep their keys.
	names map[string][]byte
}

func (c *cef) Parse(e event.Event, text event.Value) bool {
	l := syslogLine{clock: c.times.Clock}
	l.open(e, text)
	i := 0
	if !has(l.text, 0, "CEF:") {
		i = l.cefPrefix()
	}
	if i < 0 {
		return l.reject()
	}
	i = blanks.skip(l.text, i+len("CEF:"))
	for _, name := range c.header {
		if i >= len(l.text) {
			return l.reject()
		}
		s := span{i, untilUnescaped(l.text, i, '|')}
		if !s.empty() {
			l.add(name, l.unescaped(s, cefHeaderEscapes))
		}
		i = s.to + 1
	}
	c.addExtension(&l.record, blanks.skip(l.text, min(i, len(l.text))))
	l.spareObjects()
	return l.acceptAsLists()
}

// cefPrefix adds the syslog header and any words after it. It returns where CEF:
// stands, or -1.
func (l *syslogLine) cefPrefix() int {
	i, _ := l.header()
	i = blanks.skip(l.text, i)
	if has(l.text, i, "CEF:") {
		return i
	}
	words, _, found := bytes.Cut(l.text[i:min(i+longestCEFPrefix, len(l.text))], []byte(" CEF:"))
	if !found || bytes.ContainsAny(words, `"=`) { // JSON or logfmt that quotes a record
		return -1
	}
	prefix := span{i, i + len(words)}
	if l.hostAt(i) == prefix && l.event.Text(hostField) == nil {
		l.addPresent(hostField, prefix)
	} else if !bytes.Equal(l.event.Text(hostField), words) {
		l.addExtra(prefix)
	}
	return prefix.to + 1
}

// addExtension adds key=value pairs. A value runs up to the next " key=".
func (c *cef) addExtension(r *record, i int) {
	key := nextCEFKey(r, i)
	r.addExtra(span{i, key.from})
	header := len(r.event.Fields())
	var received, zone []byte
	for !key.empty() {
		next := nextCEFKey(r, key.to+1)
		value := r.trimEnd(span{key.to + 1, next.from})
		name := r.bytes(key)
		if long := c.names[string(name)]; long != nil {
			name = long
		}
		addExtensionField(r, header, name, r.unescaped(value, cefValueEscapes))
		switch string(r.bytes(key)) {
		case "rt":
			received = r.bytes(value)
		case "dtz":
			zone = r.bytes(value)
		}
		key = next
	}
	if received == nil {
		return
	}
	if arena, ok := c.appendTime(r.batch, received, zone); ok {
		r.event.Set(event.Timestamp, r.batch.Commit(event.String, arena)) // the record's own time replaces the header's
	}
}

// addExtensionField puts ext_ before a name that has another value in the CEF header
// or the syslog header. Their fields are among the event's first few.
func addExtensionField(r *record, few int, name []byte, v event.Value) {
	key := r.batch.KeyOf(name)
	clashes := func(f event.Field) bool {
		return f.Key == key && !bytes.Equal(r.batch.Bytes(f.Value), r.batch.Bytes(v))
	}
	named := func(n event.Name) bool { return n.String() == string(name) }
	if slices.ContainsFunc(r.event.Fields()[:few], clashes) && (slices.ContainsFunc(cefHeader, named) || slices.ContainsFunc(syslogHeader, named)) {
		key = r.batch.KeyOf(append(append(make([]byte, 0, 32), "ext_"...), name...))
	}
	r.event.Append(key, v)
}

// appendTime reads a time in the device's zone, unless it states its own.
func (c *cef) appendTime(b *event.Batch, text, zone []byte) ([]byte, bool) {
	if location := timestamp.ZoneNamed(zone); location != nil {
		times := c.times.In(location)
		return times.Append(b.Arena(), text)
	}
	if len(zone) > 0 { // an offset or an abbreviation
		zoned := b.Commit(event.String, appendZone(append(append(b.Arena(), text...), ' '), zone))
		if arena, ok := c.times.Append(b.Arena(), b.Bytes(zoned)); ok {
			return arena, true
		}
	}
	return c.times.Append(b.Arena(), text)
}

// nextCEFKey returns the first key from i on, or else the end of the text. Devices
// often fail to escape a value's equals signs, so not each one ends a key.
func nextCEFKey(r *record, i int) span {
	strayEquals := false
	for from := i; ; {
		equals := until(r.text, from, '=')
		if equals == len(r.text) {
			return r.rest(equals)
		}
		start := equals
		for start > from && r.text[start-1] != ' ' {
			start--
		}
		startsWord := r.text[start-1] == ' ' || start == i && r.text[start-1] == '|'
		padding := at(r.text, equals+1, '=') && (equals+2 == len(r.text) || r.text[equals+2] == ' ') // of base64
		if startsWord && !padding && isCEFKey(r.text[start:equals], strayEquals) {
			return span{start, equals}
		}
		from, strayEquals = equals+1, strayEquals || r.text[equals-1] != '\\'
	}
}

// isCEFKey judges the word before an equals sign. After a stray one, a word with a
// comma is likelier to be a part of a name such as CN=Ann Lee,OU=Sales.
func isCEFKey(word []byte, afterStray bool) bool {
	if has(word, 0, "ad.") { // ArcSight's additional data, which keeps a source's own names
		return !bytes.ContainsAny(word, `|\`)
	}
	for _, c := range word {
		if !cefKey[c] && c < utf8.RuneSelf || c == ',' && afterStray {
			return false
		}
	}
	return len(word) > 0
}

type cefOptions struct {
	Names string `key:"names" default:"short" oneof:"short,logstash" help:"Whether extensions keep their keys, such as src, or get the full names that Logstash gives without ECS, such as sourceAddress."`
}

func (o *cefOptions) build(c clock) (component.Parser, error) {
	if o.Names == "logstash" {
		return &cef{commonTimes(c), longCEFHeader, longCEFNames()}, nil
	}
	return &cef{commonTimes(c), cefHeader, nil}, nil
}

var longCEFHeader = namesOf("cefVersion deviceVendor deviceProduct deviceVersion deviceEventClassId name severity")

// longCEFNames has the full name of each key that the format abbreviates.
var longCEFNames = sync.OnceValue(func() map[string][]byte {
	names := map[string][]byte{}
	for pair := range strings.FieldsSeq(`act=deviceAction app=applicationProtocol cat=deviceEventCategory cnt=baseEventCount dtz=deviceTimeZone
		dvc=deviceAddress dvchost=deviceHostName dvcmac=deviceMacAddress dvcpid=deviceProcessId end=endTime fname=fileName fsize=fileSize in=bytesIn
		msg=message out=bytesOut outcome=eventOutcome proto=transportProtocol request=requestUrl rt=deviceReceiptTime start=startTime
		src=sourceAddress dst=destinationAddress agt=agentAddress ahost=agentHostName aid=agentId amac=agentMacAddress art=agentReceiptTime
		at=agentType atz=agentTimeZone av=agentVersion catdt=categoryDeviceType mrt=managerReceiptTime`) {
		short, long, _ := strings.Cut(pair, "=")
		names[short] = []byte(long)
	}
	for short, long := range map[string]string{
		"host": "HostName", "lat": "Latitude", "long": "Longitude", "mac": "MacAddress", "ntdom": "NtDomain", "pid": "ProcessId",
		"priv": "UserPrivileges", "proc": "ProcessName", "pt": "Port", "uid": "UserId", "user": "UserName",
	} {
		names["s"+short], names["d"+short] = []byte("source"+long), []byte("destination"+long)
	}
	for short, long := range map[string]string{"c6a": "IPv6Address", "cfp": "FloatingPoint", "cn": "Number", "cs": "String"} {
		const mostCustom = 15
		for n := 1; n <= mostCustom; n++ {
			for _, suffix := range []string{"", "Label"} {
				names[fmt.Sprint(short, n, suffix)] = fmt.Append(nil, "deviceCustom", long, n, suffix)
			}
		}
	}
	return names
})
