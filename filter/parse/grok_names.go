package parse

import (
	"regexp"
	"sync"
)

// This file gives the built-in patterns the names of fields that Logstash has without ECS.

const (
	legacyRequest    = `"(?:%{WORD:verb} %{NOTSPACE:request}(?: HTTP/%{NUMBER:httpversion})?|%{DATA:rawrequest})"`
	legacyErrorStart = `\[%{HTTPDERROR_DATE:timestamp}\] \[`
	legacyJavaEnd    = `%{JAVALOGMESSAGE:logmessage}`
)

// orDash is a part that is a dash when it is absent.
func orDash(reference string) string { return `(?:-|%{` + reference + `})` }

// legacyPatterns are those of web servers, syslog and Java. One that is empty keeps
// its definition, and gets its names from the patterns that it uses.
var legacyPatterns = map[string]string{
	"HTTPD_COMMONLOG": `%{IPORHOST:clientip} %{HTTPDUSER:ident} %{HTTPDUSER:auth} \[%{HTTPDATE:timestamp}\] ` + legacyRequest + " " +
		orDash("NUMBER:response") + " " + orDash("NUMBER:bytes"),
	"HTTPD_COMBINEDLOG": `%{HTTPD_COMMONLOG} %{QS:referrer} %{QS:agent}`,
	"HTTPD20_ERRORLOG":  legacyErrorStart + `%{LOGLEVEL:loglevel}\] (?:\[client %{IPORHOST:clientip}\] )?%{GREEDYDATA:message}`,
	"HTTPD24_ERRORLOG": legacyErrorStart + `%{WORD:module}?:%{LOGLEVEL:loglevel}\] \[pid %{POSINT:pid}(?::tid %{NUMBER:tid})?\]` +
		`(?: \(%{POSINT:proxy_errorcode}\)%{DATA:proxy_message}:)?(?: \[client %{IPORHOST:clientip}:%{POSINT:clientport}\])?(?: %{DATA:errorcode}:)? %{GREEDYDATA:message}`,
	"COMMONAPACHELOG": "", "COMBINEDAPACHELOG": "", "HTTPD_ERRORLOG": "",

	"URIHOST": `%{IPORHOST}(?::%{POSINT:port})?`, "URI": "",

	"SYSLOGPROG":     `%{PROG:program}(?:\[%{POSINT:pid}\])?`,
	"SYSLOGFACILITY": `<%{NONNEGINT:facility}.%{NONNEGINT:priority}>`,
	"SYSLOGBASE":     `%{SYSLOGTIMESTAMP:timestamp} (?:%{SYSLOGFACILITY} )?%{SYSLOGHOST:logsource} %{SYSLOGPROG}:`,
	"SYSLOGBASE2":    `(?:%{SYSLOGTIMESTAMP:timestamp}|%{TIMESTAMP_ISO8601:timestamp8601}) (?:%{SYSLOGFACILITY} )?%{SYSLOGHOST:logsource}(?: %{SYSLOGPROG}:)?`,
	"SYSLOGLINE":     `%{SYSLOGBASE2} %{GREEDYDATA:message}`,
	"CRONLOG":        `%{SYSLOGBASE} \(%{USER:user}\) %{CRON_ACTION:action} \(%{DATA:message}\)`,
	"SYSLOG5424PRI":  `<%{NONNEGINT:syslog5424_pri}>`,
	"SYSLOG5424BASE": `%{SYSLOG5424PRI}%{NONNEGINT:syslog5424_ver} +` + orDash("TIMESTAMP_ISO8601:syslog5424_ts") + " +" + orDash("IPORHOST:syslog5424_host") + " +" +
		orDash("SYSLOG5424PRINTASCII:syslog5424_app") + " +" + orDash("SYSLOG5424PRINTASCII:syslog5424_proc") + " +" +
		orDash("SYSLOG5424PRINTASCII:syslog5424_msgid") + " +" + orDash("SYSLOG5424SD:syslog5424_sd") + "?",
	"SYSLOG5424LINE": `%{SYSLOG5424BASE} +%{GREEDYDATA:syslog5424_msg}`,

	"JAVASTACKTRACEPART": `\s*at %{JAVACLASS:class}\.%{JAVAMETHOD:method}\(%{JAVAFILE:file}(?::%{NUMBER:line})?\)`,
	"CATALINALOG":        `%{CATALINA_DATESTAMP:timestamp} %{JAVACLASS:class} ` + legacyJavaEnd,
	"TOMCATLOG":          `%{TOMCAT_DATESTAMP:timestamp} \| %{LOGLEVEL:level} \| %{JAVACLASS:class} - ` + legacyJavaEnd,
}

// useLegacyNames also marks the patterns that would still give ECS's names.
func (all definitions) useLegacyNames() {
	for name, d := range all {
		if text, known := legacyPatterns[name]; text != "" {
			all[name] = definition{text: text}
		} else if !known && directCapture().MatchString(d.text) {
			all[name] = definition{text: d.text, onlyECS: true}
		}
	}
}

var directCapture = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%\{\w+:|\(\?P?<[^=!]`) })

// A PatternDescription is what an importer needs to know of a grok pattern.
type PatternDescription struct {
	// Exists says that it is built in, and Captures that it then makes fields by itself.
	Exists, Captures bool
	// HasLogstashNames says that names = "logstash" gives it other fields.
	HasLogstashNames bool
}

var sharedPatterns = sync.OnceValue(builtInPatterns)

// DescribePattern looks at the built-in pattern with this name.
func DescribePattern(name string) (p PatternDescription) {
	var d definition
	d, p.Exists = sharedPatterns()[name]
	_, p.HasLogstashNames = legacyPatterns[name]
	p.Captures = directCapture().MatchString(d.text)
	for _, inner := range grokReference.FindAllStringSubmatch(d.text, -1) {
		p.Captures = p.Captures || DescribePattern(inner[1]).Captures
	}
	return p
}
