package wellknown

import (
	"bytes"
	"strings"

	"github.com/skidway/skidway/component/timestamp"
	"github.com/skidway/skidway/event"
)

// A Severity says how grave an event is. A graver one is greater, and 0 is none.
type Severity uint8

// The severities of syslog, and two that logging libraries add.
const (
	Trace Severity = iota + 1
	Debug
	Info
	Notice
	Warning
	Error
	Critical
	Alert
	Fatal
	Emergency
)

// severities follows Appendix B of OpenTelemetry's logs data model. Fatal ends
// one program, so it is not syslog's emergency, which is shown on every terminal.
var severities = [...]struct {
	syslog, otlp int
	names        string // Skidway's own first
}{
	Trace:     {7, 1, "trace trc verbose vrb finest finer silly t"},
	Debug:     {7, 5, "debug dbg dbug fine config d"},
	Info:      {6, 9, "info informational information inf i"},
	Notice:    {5, 10, "notice note"},
	Warning:   {4, 13, "warning warn wrn w"},
	Error:     {3, 17, "err error eror severe e"},
	Critical:  {2, 18, "crit critical dpanic"},
	Alert:     {1, 19, "alert"},
	Fatal:     {2, 21, "fatal ftl f"},
	Emergency: {0, 21, "emerg emergency panic"},
}

var (
	bySyslogCode = [...]Severity{Emergency, Alert, Critical, Error, Warning, Notice, Info, Debug}
	byOTLPNumber = [...]Severity{
		0, Trace, Trace, Trace, Trace, Debug, Debug, Debug, Debug, Info, Notice, Notice, Notice,
		Warning, Warning, Warning, Warning, Error, Critical, Alert, Alert, Fatal, Emergency, Emergency, Emergency,
	}
	// byTens has the levels 10 to 60 of pino and bunyan.
	byTens = [...]Severity{0, Trace, Debug, Info, Warning, Error, Fatal}

	byName, ownNames = indexNames()
)

func indexNames() (byName map[string]Severity, own [len(severities)][]byte) {
	byName = map[string]Severity{}
	for s := Trace; s <= Emergency; s++ {
		names := strings.Fields(severities[s].names)
		own[s] = []byte(names[0])
		for _, name := range names {
			byName[name] = s
		}
	}
	return byName, own
}

// Name returns the name that Skidway writes for s, which must not be changed.
func (s Severity) Name() []byte { return ownNames[s] }

// Syslog returns the code that syslog and GELF have for s, which is not 0.
func (s Severity) Syslog() int { return severities[s].syslog }

// OTLP returns OpenTelemetry's severity number for s.
func (s Severity) OTLP() int { return severities[s].otlp }

// SeverityNamed returns the severity with a name such as "warn" or "ERROR", or 0.
func SeverityNamed(name []byte) Severity {
	var lower [len("informational")]byte
	if len(name) > len(lower) {
		return 0
	}
	for i, c := range name {
		lower[i] = c
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return byName[string(lower[:len(name)])]
}

// severityFields are tried in order. Each group has its own scale for numbers.
var severityFields = [...]struct {
	refs     *event.Alternatives
	ofNumber func(int) Severity
}{
	{event.NewAlternatives("severity"), OfSyslogCode},
	{event.NewAlternatives("severity_number"), ofOTLPNumber},
	// Python and Monolog put a name beside their level, whose number they count in their own ways.
	{event.NewAlternatives("levelname", "level_name", "level", "log.level"), ofLevel},
	{event.NewAlternatives("log.syslog.severity.code", "log.syslog.severity.name", "syslog_severity", "PRIORITY"), OfSyslogCode},
	{event.NewAlternatives("loglevel", "log_level", "logLevel", "LogLevel", "Level", "lvl", "@level", "@l", "severity_text", "severityText"), OfSyslogCode},
}

// SeverityOf returns the first severity that e states in a known form, or 0.
func SeverityOf(e event.Event) (s Severity) {
	for i := 0; i < len(severityFields) && s == 0; i++ {
		severityFields[i].refs.Find(e, func(kind event.Kind, text []byte) bool {
			if kind <= event.Number {
				s = readSeverity(text, severityFields[i].ofNumber)
			}
			return s != 0
		})
	}
	return s
}

func readSeverity(text []byte, ofNumber func(int) Severity) Severity {
	text = bytes.TrimSpace(text) // names are often padded to one width
	if n, end := timestamp.ScanNumber(text, 0, 1, 2); end == len(text) {
		return ofNumber(n)
	}
	return SeverityNamed(withoutStep(text))
}

// withoutStep cuts the step from a name such as OpenTelemetry's ERROR2 or slog's INFO+2.
func withoutStep(name []byte) []byte {
	if len(name) <= len("info") { // E1 or W2 may be anything
		return name
	}
	return bytes.TrimRight(name, "+-123456789")
}

// OfSyslogCode returns the severity for which syslog has the code n, or 0.
func OfSyslogCode(n int) Severity { return pick(bySyslogCode[:], n) }

func ofOTLPNumber(n int) Severity { return pick(byOTLPNumber[:], n) }

func ofLevel(n int) Severity {
	if n < 10 {
		return OfSyslogCode(n)
	}
	return pick(byTens[:], n/10)
}

func pick(scale []Severity, n int) Severity {
	if n >= len(scale) {
		return 0
	}
	return scale[n]
}

// SeverityTest compiles what follows "severity:" in a condition, if that is the
// name of a severity, alone or after <, <=, > or >=. The test goes by meaning:
// "error" is also met by "ERR" and by GELF's level 3. Otherwise it returns nil.
func SeverityTest(value string) func(event.Event) bool {
	name := strings.TrimLeft(value, "<>=")
	bound := SeverityNamed([]byte(name))
	lowest, highest := Trace, Emergency
	switch value[:len(value)-len(name)] {
	case "":
		lowest, highest = bound, bound
	case ">=":
		lowest = bound
	case ">":
		lowest = bound + 1
	case "<=":
		highest = bound
	case "<":
		highest = bound - 1
	default:
		return nil
	}
	if bound == 0 {
		return nil
	}
	return func(e event.Event) bool {
		s := SeverityOf(e)
		return lowest <= s && s <= highest
	}
}
