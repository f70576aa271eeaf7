package parse

import (
	"strings"

	"github.com/elastic/go-grok/patterns"
)

// builtInPatterns returns go-grok's definitions, corrected. Its matcher is not
// used: that builds a map for every line, and gives no offsets.
func builtInPatterns() definitions {
	all, renames := definitions{}, strings.NewReplacer(fieldRenames...)
	for _, set := range []map[string]string{
		patterns.Default, patterns.AWS, patterns.Bind9, patterns.Bro, patterns.Exim, patterns.Firewalls, patterns.HAProxy,
		patterns.Httpd, patterns.Java, patterns.Junos, patterns.Maven, patterns.MCollective, patterns.MongoDB,
		patterns.PostgreSQL, patterns.Rails, patterns.Redis, patterns.Ruby, patterns.Squid, patterns.Syslog, rewrittenPatterns,
	} {
		for name, text := range set {
			all[name] = definition{text: renames.Replace(text)}
		}
	}
	for _, edit := range editedPatterns {
		for name := range strings.FieldsSeq(edit.names) {
			all[name] = definition{text: strings.ReplaceAll(all[name].text, edit.old, edit.new)}
		}
	}
	return all
}

const (
	octet = `(?:25[0-5]|2[0-4]\d|[01]?\d\d?)`
	// mailAtom is a character of an address's local part, by RFC 5322.
	mailAtom = "[\\w!#$%&'*+/=?^`{|}~-]"
)

// rewrittenPatterns replace those of the library that match other text than
// Logstash's, which users' patterns were written for. Where Logstash has an atomic
// group these have short lookarounds, so that they stay on the linear matcher.
var rewrittenPatterns = map[string]string{
	"BASE10NUM":    `(?<![\d.+-])[+-]?(?:\d+(?:\.\d+|(?!\.\d))|\.\d+)(?!\d)`,
	"BASE16NUM":    `(?<!\h)[+-]?(?:0x)?\h+`,
	"BASE16FLOAT":  `\b(?<![\h.])[+-]?(?:0x)?(?:\h+(?:\.\h*)?|\.\h+)\b`,
	"QUOTEDSTRING": `(?<!\\)(?:` + quotedBy(`"`) + `|` + quotedBy(`'`) + `|` + quotedBy("`") + `)`,
	"URN":          `urn:[a-zA-Z\d][a-zA-Z\d-]{,31}:(?:[\w!#$'()*+,./:;=?@-]|%\h\h)+`,

	"EMAILLOCALPART": mailAtom + `{1,64}(?:\.` + mailAtom + `+){,63}`,
	"IPV4":           `(?<!\d)` + octet + `(?:\.` + octet + `){3}(?!\d)`,
	"UNIXPATH":       `/[/[:alnum:]_%!$@:.,+~-]*`,
	"WINPATH":        `(?:[A-Za-z]+:|\\)\\[^?*]*`,
	"URIPATH":        `/[/\w$.+!*'(){},~:;=@#%&-]*`,

	// German names too.
	"MONTH": `\b(?:[Jj](?:an(?:uary?)?|un[ei]?|ul[yi]?)|[Ff]eb(?:ruary?)?|[Mm](?:[aä]?r(?:ch|z)?|a[yi]?)|[Aa](?:pr(?:il)?|ug(?:ust)?)|` +
		`[Ss]ep(?:tember)?|[Oo][ck]?t(?:ober)?|[Nn]ov(?:ember)?|[Dd]e[cz](?:ember)?)\b`,
	"MONTHNUM":  `1[0-2]|0?[1-9]`,
	"MONTHNUM2": `1[0-2]|0[1-9]`,
	"SECOND":    `(?:60|[0-5]?\d)(?:[:.,]\d+)?`,
	"TIME":      `%{HOUR}:%{MINUTE}:%{SECOND}(?!\d)`,
}

func quotedBy(quote string) string {
	return strings.ReplaceAll(`Q[^Q\\]*(?:\\.[^Q\\]*)*Q`, "Q", quote)
}

// fieldRenames pairs the library's names for fields with Logstash's.
var fieldRenames = []string{
	"___", ".", // in a group's name
	":host.name}", ":host.hostname}", ":process.command}", ":process.name}", ":network.protocol.name}", ":network.protocol}",
	"request.body.size", "request.body.bytes", "response.body.size", "response.body.bytes", "message.body.size", "message.size",
	":db.mongodb.", ":mongodb.", ":metadata.", ":@metadata.", ":MONGO_QUERY}", "}",
	"{IP:source.address}", "{IP:source.ip}", "{IP:destination.address}", "{IP:destination.ip}",
	"{IP:client.address}", "{IP:client.ip}", "{IP:server.address}", "{IP:server.ip}",
	"{IPV4:source.address}", "{IPV4:source.ip}", "{IPV4:destination.address}", "{IPV4:destination.ip}",
	"{IPV6:source.address}", "{IPV6:source.ip}", "{IPV6:destination.address}", "{IPV6:destination.ip}",
	"payload.source.address", "payload.source.ip", "payload.destination.address", "payload.destination.ip",
}

// editedPatterns are small corrections to the library's.
var editedPatterns = []struct{ names, old, new string }{
	{"LOGLEVEL", "(?:rmation", "?(?:rmation"}, // INF, WAR, ER and CRI are levels too
	{"LOGLEVEL", "(?:ing", "?(?:ing"},
	{"LOGLEVEL", "(?:or", "?(?:or"},
	{"LOGLEVEL", "(?:ical", "?(?:ical"},
	{"SYSLOGPROG", "PROG}", "PROG:process.name}"},
	{"SYSLOGPROG", `\d+`, "%{POSINT:process.pid:int}"},
	{"SYSLOGFACILITY", "}.", ":log.syslog.facility.code:int}."},
	{"SYSLOGFACILITY", "}>", ":log.syslog.priority:int}>"},
	{"EXIM_REMOTE_HOST", `\(%{NOTSPACE:source.host.name}\)`, "%{NOTSPACE:source.address}"},
	{"HAPROXYHTTPBASE HAPROXYTCP", "source.ip", "source.address"},
	{"CLOUDFRONT_ACCESS_LOG", "source.address", "source.ip"},
	{"IPTABLES", "A-Fa-f0-9", `\h`},
	{"CISCOFW733100", `\\s*%{DATA:[`, `\[\s*%{DATA:`},
	{"CISCOFW602303_602304", "=%{DATA", "= ?%{DATA"},
	{"DAY", `\b`, ""},
	{"URI", "%{URIHOST}", "%{URIHOST}?"},
	{"DATESTAMP_EVENTLOG", "%{MONTHNUM}", "%{MONTHNUM2}"},
	{"SYSLOGPAMSESSION", "(%{GREEDYDATA:message})", "(?=%{GREEDYDATA:message})"},
	{"HTTPD24_ERRORLOG", `code}\)?`, `code}\)`},
	{"BIND9_QUERYLOGBASE", "(:? ", "(?: "},
}
