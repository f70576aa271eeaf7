package parse

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/timestamp"
)

const (
	userNotice   = `{"facility":"user","severity":"notice",`
	local7Notice = `{"facility":"local7","severity":"notice",`
	march4       = `"@timestamp":"2026-03-04T09:10:11Z",`
)

var rfc5424Examples = examples{
	"<34>1 2003-10-11T22:14:15.003Z box su 7 ID47 - \uFEFFit failed",
	`{"facility":"auth","severity":"crit","@timestamp":"2003-10-11T22:14:15.003Z","host":"box","app":"su","pid":"7","msgid":"ID47","message":"it failed"}`,
	`<13>1 2003-08-24T22:14:15.000003-07:00 h a - - - x`, userNotice + `"@timestamp":"2003-08-25T05:14:15.000003Z","host":"h","app":"a","message":"x"}`,
	`<13>1 - - - - - -`, userNotice + `"message":""}`,
	`<13>1 - - - - - [t@1 a="x\]y" b="" c="p\\q" d="\n\""] intact`,
	userNotice + `"sd":{"t@1":{"a":"x]y","b":"","c":"p\\q","d":"\\n\""}},"message":"intact"}`,
	`<13>1 - - - - - [o ip="1" x="]" ip="2"][e] [not data]`, userNotice + `"sd":{"o":{"ip":["1","2"],"x":"]"},"e":{}},"message":"[not data]"}`,
	`<13>1 - - - - - [o a="1"][o a="2"]`, userNotice + `"sd":{"o":[{"a":"1"},{"a":"2"}]},"message":""}`,
	`<13>1 - - - - - [o a="1] broken`, userNotice + `"message":"[o a=\"1] broken"}`,
	`<13>1 2026-03-04T09:10:11+00:00 host app web.1 - State changed`, userNotice + march4 + `"host":"host","app":"app","pid":"web.1","message":"State changed"}`,
	`<13>1 - h a - - -5 degrees`, userNotice + `"host":"h","app":"a","message":"-5 degrees"}`,
	`<13>1 2026-02-30T09:10:11Z h a - - - x`, userNotice + `"message":"1 2026-02-30T09:10:11Z h a - - - x"}`,
	`<13>1 2016-12-31T23:59:60Z - - - - - leap`, userNotice + `"@timestamp":"2017-01-01T00:00:00Z","message":"leap"}`,
	`<13>1 file was copied to the server`, userNotice + `"message":"1 file was copied to the server"}`,
	`2026-03-04T12:10:11+03:00 h CRON 20 - - ran`, `{` + march4 + `"host":"h","app":"CRON","pid":"20","message":"ran"}`,
}

var rfc3164Examples = examples{
	`<13>Mar  4 09:10:11 web1 app[7]: hi`, userNotice + march4 + `"host":"web1","app":"app","pid":"7","message":"hi"}`,
	`<13>Mar  4 09:10:11 cron[7]: ran`, userNotice + march4 + `"app":"cron","pid":"7","message":"ran"}`,
	`<13>Mar 4 09:10:11 postfix/smtpd: ran`, userNotice + march4 + `"app":"postfix/smtpd","message":"ran"}`,
	`Mar  4 09:10:11 web1 app: hi`, `{` + march4 + `"host":"web1","app":"app","message":"hi"}`,
	"\uFEFFMar 04 09:10:11 fe80::1 app: hi", `{` + march4 + `"host":"fe80::1","app":"app","message":"hi"}`,
	`<13>2026-03-04T10:10:11+01:00 web1 app: a - - b`, userNotice + march4 + `"host":"web1","app":"app","message":"a - - b"}`,
	`2026-03-04T09:10:11Z web1 app: hi`, `{` + march4 + `"host":"web1","app":"app","message":"hi"}`,
	`<13>Mar  4 09:10:11 web1 http://x/ is down`, userNotice + march4 + `"host":"web1","message":"http://x/ is down"}`,
	`<13>Mar  4 09:10:11 web1 {"a": 1}`, userNotice + march4 + `"host":"web1","message":"{\"a\": 1}"}`,
	`<13>Mar  4 09:10:11 a=1 b=2`, userNotice + march4 + `"message":"a=1 b=2"}`,
	`<13>Mar  4 09:10:11 rebooting`, userNotice + march4 + `"message":"rebooting"}`,
	`<13>Mar  4 09:10:11 web1 2000 packets: lost`, userNotice + march4 + `"host":"web1","message":"2000 packets: lost"}`,
	`<13>Mar  4 09:10:11 EST app: hi`, userNotice + march4 + `"host":"EST","app":"app","message":"hi"}`,
	`<13>Mar  4 10:10:11 CET 2026 web1 app: hi`, userNotice + march4 + `"host":"web1","app":"app","message":"hi"}`,
	`<13>Mar  4 2026 17:10:11+08:00 sw %%01SHELL/5/CMD: x`, userNotice + march4 + `"host":"sw","message":"%%01SHELL/5/CMD: x"}`,
	`<13>Mar  4 09:10:11 ids1 CEF: 0|a|b`, userNotice + march4 + `"host":"ids1","message":"CEF: 0|a|b"}`,
	`<13>Mar  4 09:10:11 CEF:0|a b`, userNotice + march4 + `"message":"CEF:0|a b"}`,
	`<13>Feb 30 09:10:11 web1 app: hi`, userNotice + `"message":"Feb 30 09:10:11 web1 app: hi"}`,
	`<13>app[7]: hi`, userNotice + `"app":"app","pid":"7","message":"hi"}`,
	`<13>backup: Mar  4 09:10:11: done`, userNotice + `"app":"backup","message":"Mar  4 09:10:11: done"}`,
	`<13>just some words`, userNotice + `"message":"just some words"}`,
	`<192>Mar  4 09:10:11 web1 app: hi`, fails,
	`2026-03-04 09:10:11 INFO started`, fails,
	`error: just some words`, fails,
}

var deviceExamples = examples{
	`<187>61: edge7: Jun 9 2025 11:02:03.250 UTC: %LINK-3-UPDOWN: port 4 down`,
	`{"facility":"local7","severity":"err","@timestamp":"2025-06-09T11:02:03.250Z","counter":61,"host":"edge7","msgid":"LINK-3-UPDOWN","message":"%LINK-3-UPDOWN: port 4 down"}`,
	`<189>71: 000123: .Mar  4 09:10:11: %A-5-B: up`, local7Notice + march4 + `"counter":71,"sequence":123,"msgid":"A-5-B","message":"%A-5-B: up"}`,
	`<189>71: sw3: 000123: *Mar  4 09:10:11 XYZ: %A-5-B: up`,
	local7Notice + march4 + `"timezone":"XYZ","counter":71,"sequence":123,"host":"sw3","msgid":"A-5-B","message":"%A-5-B: up"}`,
	`<189>71: sw3: %A-5-B: up`, local7Notice + `"counter":71,"host":"sw3","msgid":"A-5-B","message":"%A-5-B: up"}`,
	`<189>71: 1w2d: %A-5-B: up`, local7Notice + `"counter":71,"message":"1w2d: %A-5-B: up"}`,
	`<189>71: 09: 1w2d: %A-5-B: up`, local7Notice + `"counter":71,"sequence":9,"message":"1w2d: %A-5-B: up"}`,
	`<189>71: 10.0.0.1: Mar  4 09:10:11: debug: x`, local7Notice + march4 + `"counter":71,"host":"10.0.0.1","message":"debug: x"}`,
	`<189>71: sw3: something else`, local7Notice + `"message":"71: sw3: something else"}`,
	`<189>: 2026 Mar  4 09:10:11 UTC: %A-5-B: up`, local7Notice + march4 + `"msgid":"A-5-B","message":"%A-5-B: up"}`,
	`<189>7: xr RP/0/RP0/CPU0:Mar  4 09:10:11 : bgp[5]: %A-5-B : up`,
	local7Notice + march4 + `"counter":7,"host":"xr","node":"RP/0/RP0/CPU0","app":"bgp","pid":"5","msgid":"A-5-B","message":"%A-5-B : up"}`,
	`<189>Mar 04 2026 09:10:11 fw1 : %ASA-6-302013: Built`, local7Notice + march4 + `"host":"fw1","msgid":"ASA-6-302013","message":"%ASA-6-302013: Built"}`,
	`<189>Mar 04 2026 09:10:11: %ASA-6-302013: Built`, local7Notice + march4 + `"msgid":"ASA-6-302013","message":"%ASA-6-302013: Built"}`,
	`<189>%ASA-6-302013: Built`, local7Notice + `"msgid":"ASA-6-302013","message":"%ASA-6-302013: Built"}`,
	`<189>date=2026-03-04 time=10:10:11 devname="fg 1" tz="+0100"`,
	local7Notice + `"host":"fg 1",` + march4 + `"message":"date=2026-03-04 time=10:10:11 devname=\"fg 1\" tz=\"+0100\""}`,
}

func TestSyslogDialects(t *testing.T) {
	syslogExamples.check(t, parserOf(t, "syslog"))
}

func TestFortiGatePairsAreAllKept(t *testing.T) {
	e, text := newEvent(`<189>date=2025-06-09 time=11:02:03 devname="gate2" url="/q?a=1 host=x devname=y"`)
	parsed := logfmt{}.Parse(e, NewSyslog(time.UTC).Header(e, text))
	want := local7Notice + `"host":"gate2","@timestamp":"2025-06-09T11:02:03Z",` +
		`"date":"2025-06-09","time":"11:02:03","devname":"gate2","url":"/q?a=1 host=x devname=y"}`
	if !parsed || e.String() != want {
		t.Errorf("got %s", e)
	}
}

func TestOffsetInTheLineWinsOverTheZone(t *testing.T) {
	examples{
		`Jun  9 18:00:00 a: x`, `{"@timestamp":"2025-06-09T09:00:00Z","app":"a","message":"x"}`,
		`Jun  9 18:00:00 UTC: a: x`, `{"@timestamp":"2025-06-09T18:00:00Z","app":"a","message":"x"}`,
		`2025-06-09T18:00:00+02:00 h a: x`, `{"@timestamp":"2025-06-09T16:00:00Z","host":"h","app":"a","message":"x"}`,
	}.check(t, &Syslog{clockAt(t, "Asia/Tokyo", "2025-06-10T00:00:00Z")})
}

func TestHeaderOfPlainTextIsEmpty(t *testing.T) {
	e, text := newEvent("no header: here")
	if msg := NewSyslog(nil).Header(e, text); msg != text || e.String() != "{}" {
		t.Errorf("got %s and %q", e, e.Batch().Bytes(msg))
	}
}

// Each expression is what the file's owner would write: host, app, pid, message.
func TestSyslogSamples(t *testing.T) {
	const bsd = `^(?:<\d+>)?(?:\w{3} [ \d]\d [\d:]{8}|\S+T\S+) +(\S+) (?:([\w/-]+)(?:\[(\d+)\])?: )?(.*)$`
	p := parserOf(t, "syslog")
	for file, expr := range map[string]string{
		"device-arista-eos": bsd, "device-brocade-netiron": bsd, "device-juniper-junos": bsd,
		"syslog-dst": bsd, "syslog-linux": bsd, "syslog-macos-multiline": bsd,
		"device-cisco-ios":   `^<\d+>\d+: (\S+): [^%]*()()(.*)$`,
		"device-cisco-iosxr": `^<\d+>\d+: (\S+) .*?: (\w+)\[(\d+)\]: (.*)$`,
		"device-fortinet":    `^<\d+>(?P<message>.*? devname=(\w+)()() .*)$`,
		"syslog-mixed-zones": `^\S+ (\S+) (\S+) (\d+) \S+ (?:-|\[.*?"\]) (.*)$`,
	} {
		re := regexp.MustCompile(expr)
		for _, line := range sampleLines(t, "real/"+file+".log") {
			got := result(t, p, line)
			if strings.HasPrefix(line, "\t") && got == fails { // for `multiline` to join
				continue
			}
			want := re.FindStringSubmatch(line)[1:]
			if re.SubexpIndex("message") == 1 {
				want = append(want[1:], want[0])
			}
			fields := fieldsOf(t, got)
			for i, name := range []string{"host", "app", "pid", "message"} {
				if value, _ := fields[name].(string); value != want[i] || fields["@timestamp"] == nil {
					t.Errorf("%s: want %s %q and a time in %s", file, name, want[i], got)
				}
			}
		}
	}
}

var (
	syslogExamples = slices.Concat(rfc5424Examples, rfc3164Examples, deviceExamples, moreDeviceExamples, tagExamples)
	longWords      = regexp.MustCompile(`[A-Za-z]{3,}`)
)

// losesNoWord checks that a header holds no letters, beyond those of its time,
// that its fields do not.
func losesNoWord(t *testing.T, s *Syslog, text string) {
	got := result(t, s, text)
	if got == fails {
		return
	}
	fields := fieldsOf(t, got)
	if stamp, ok := fields["@timestamp"].(string); ok {
		if _, err := time.Parse(time.RFC3339, stamp); err != nil || !strings.HasSuffix(stamp, "Z") {
			t.Fatalf("%q gave the time %s", text, stamp)
		}
	}
	kept := fmt.Sprint(fields)
	for _, word := range longWords.FindAllString(text, -1) {
		if !strings.Contains(kept, word) && timestamp.MonthOf([]byte(word)) == 0 && !timestamp.IsZoneName([]byte(word)) {
			t.Fatalf("%q lost %q: %s", text, word, got)
		}
	}
}

func TestSplicedHeadersLoseNoWord(t *testing.T) {
	random, s := rand.New(rand.NewPCG(9, 10)), &Syslog{yearsEnd(t)}
	pick := func() []string { return strings.SplitAfter(syslogExamples[2*random.IntN(len(syslogExamples)/2)], " ") }
	for range 10000 {
		words := pick()
		for range 1 + random.IntN(3) {
			other, i := pick(), random.IntN(len(words)+1)
			other = other[random.IntN(len(other)):]
			words = slices.Concat(words[:i], other[:min(len(other), random.IntN(4))], words[min(len(words), i+random.IntN(3)):])
		}
		losesNoWord(t, s, strings.Join(words, ""))
	}
}

func FuzzSyslog(f *testing.F) {
	for i := 0; i < len(syslogExamples); i += 2 {
		f.Add(syslogExamples[i])
	}
	s := &Syslog{yearsEnd(f)}
	f.Fuzz(func(t *testing.T, text string) { losesNoWord(t, s, text) })
}
