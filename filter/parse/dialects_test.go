package parse

import (
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
)

const (
	local4Info = `{"facility":"local4","severity":"info",`
	december20 = `"@timestamp":"2026-12-20T09:10:11Z",`
	asaBuilt   = `"msgid":"ASA-6-302013","message":"%ASA-6-302013: Built"}`
)

var moreDeviceExamples = examples{
	`<166>Dec 20 2026 09:10:11 fw1: %ASA-6-302013: Built`, local4Info + december20 + `"host":"fw1",` + asaBuilt,
	`<166>Dec 20 10:10:11 CET 192.0.2.1: %ASA-6-302013: Built`, local4Info + december20 + `"host":"192.0.2.1",` + asaBuilt,
	`2026-12-20T09:10:11Z fw1: %ASA-6-302013: Built`, `{` + december20 + `"host":"fw1",` + asaBuilt,
	`<166>:Dec 20 09:10:11 UTC: %ASA-6-302013: Built`, local4Info + december20 + asaBuilt,
	`<166>:2026-12-20T09:10:11Z: %ASA-6-302013: Built`, local4Info + december20 + asaBuilt,
	`<166>fw1 :Dec 20 09:10:11 UTC: %ASA-6-302013: Built`, local4Info + december20 + `"host":"fw1",` + asaBuilt,
	`<166>:%ASA-6-302013: Built`, local4Info + asaBuilt,
	`<166>fw1 : %ASA-6-302013: Built`, local4Info + `"host":"fw1",` + asaBuilt,
	`<166>fw1 %ASA-6-302013: Built`, local4Info + `"host":"fw1",` + asaBuilt,
	`<166>00:01:01: %A-5-B: up`, local4Info + `"message":"00:01:01: %A-5-B: up"}`,
	`<166>Dec 20 09:10:11 sw1 Ebra: %A-5-B: up`, local4Info + december20 + `"host":"sw1","app":"Ebra","msgid":"A-5-B","message":"%A-5-B: up"}`,
	`<166>wlc1: *apfTask1: Dec 20 09:10:11: %A-5-B: up`, local4Info + december20 + `"host":"wlc1","app":"apfTask1","msgid":"A-5-B","message":"%A-5-B: up"}`,

	`<166>date=2026-12-20 time=17:10:11 tz="+0800" type="traffic"`, local4Info + december20 + `"message":"date=2026-12-20 time=17:10:11 tz=\"+0800\" type=\"traffic\""}`,
	`<166>date=2026-12-20,time=11:10:11,devname="fg",tz="UTC+2:00"`,
	local4Info + `"host":"fg",` + december20 + `"message":"date=2026-12-20,time=11:10:11,devname=\"fg\",tz=\"UTC+2:00\""}`,
	`<166>device=SFW date=2026-12-20 time=10:10:11 timezone=CET device_name=xg`,
	local4Info + `"host":"xg",` + december20 + `"message":"device=SFW date=2026-12-20 time=10:10:11 timezone=CET device_name=xg"}`,
	`<166>id=firewall sn=1 time="2026-12-20 09:10:11 UTC" fw=192.0.2.1`,
	local4Info + `"host":"192.0.2.1",` + december20 + `"message":"id=firewall sn=1 time=\"2026-12-20 09:10:11 UTC\" fw=192.0.2.1"}`,
	`<166>date=2026-12-20 time=01:10:11 eventtime=1797757811`, local4Info + december20 + `"message":"date=2026-12-20 time=01:10:11 eventtime=1797757811"}`,
	`<166>time=0.25 path=/a`, local4Info + `"message":"time=0.25 path=/a"}`,
	`date=2026-12-20 time=09:10:11 level=info`, fails,

	`<166> 20/12/2026:09:10:11 GMT ns1 0-PPE-0 : default TCP CONN_TERMINATE`, local4Info + december20 + `"host":"ns1","node":"0-PPE-0","message":"default TCP CONN_TERMINATE"}`,
	`<166> 12/20/2026:09:10:11  NS 0-PPE-0 : x`, local4Info + december20 + `"host":"NS","node":"0-PPE-0","message":"x"}`,
	`<166> 2026/12/20:09:10:11 GMT ns1 0-PPE-0 : x`, local4Info + december20 + `"host":"ns1","node":"0-PPE-0","message":"x"}`,
	`<166> 03/04/2026:09:10:11 GMT ns1 0-PPE-0 : x`, local4Info + march4 + `"timestamp":"03/04/2026:09:10:11","host":"ns1","node":"0-PPE-0","message":"x"}`,

	`<166>2026-7-23 01:00:34.270.1 sw1 %%01IFNET/4/IF_STATE(l)[4]:down`,
	local4Info + `"@timestamp":"2026-07-23T01:00:34.270Z","sequence":1,"host":"sw1","message":"%%01IFNET/4/IF_STATE(l)[4]:down"}`,
	`2026-3-4 17:10:11+08:00 sw1 %%01A/4/B(l): x`, `{` + march4 + `"host":"sw1","message":"%%01A/4/B(l): x"}`,
	`<166>Mar  4 09:10:11 2026 sw1 %%10SHELL/5/LOGIN: x`, local4Info + march4 + `"host":"sw1","message":"%%10SHELL/5/LOGIN: x"}`,
	`<166>2026:03:04-09:10:11 utm ulogd[7]: x`, local4Info + march4 + `"host":"utm","app":"ulogd","pid":"7","message":"x"}`,
	`2026/03/04 09:10:11 [error] 7#7: x`, fails,
	`<166>1 1772615411.25 MX84 flows src=a`, local4Info + `"@timestamp":"2026-03-04T09:10:11.25Z","host":"MX84","message":"flows src=a"}`,
	`1 2026-03-04T09:10:11Z gw CheckPoint 7 - - x`, `{` + march4 + `"host":"gw","app":"CheckPoint","pid":"7","message":"x"}`,
	`<166>1 2026-03-04T09:10:11Z h CEF:0|Big Vendor|A B|1 2|x`, local4Info + march4 + `"host":"h","message":"CEF:0|Big Vendor|A B|1 2|x"}`,
	`<166>1 2026-03-04T09:10:11Z h app[7]: one two three`, local4Info + march4 + `"host":"h","app":"app","pid":"7","message":"one two three"}`,
	`<166>fw1 LEEF:1.0|a|b`, local4Info + `"host":"fw1","message":"LEEF:1.0|a|b"}`,
	`<166>Mar  4 09:10:11 pa1 1,2026/03/04 09:10:11,0001,TRAFFIC`, local4Info + march4 + `"host":"pa1","message":"1,2026/03/04 09:10:11,0001,TRAFFIC"}`,
}

var tagExamples = examples{
	`<166>Dec 20 09:10:11 mac1 Google Chrome[356]: hi`, local4Info + december20 + `"host":"mac1","app":"Google Chrome","pid":"356","message":"hi"}`,
	`Dec 20 09:10:11 mac1 Google Chrome Helper (GPU)[3]: hi`, `{` + december20 + `"host":"mac1","app":"Google Chrome Helper (GPU)","pid":"3","message":"hi"}`,
	`Dec 20 09:10:11 mac1 App Store[3] <Notice>: hi`, `{` + december20 + `"host":"mac1","app":"App Store","pid":"3","message":"<Notice>: hi"}`,
	`Dec 20 09:10:11 mac1 Aperçu[3]: hi`, `{` + december20 + `"host":"mac1","app":"Aperçu","pid":"3","message":"hi"}`,
	`Dec 20 09:10:11 h error in array[3]: bad`, `{` + december20 + `"host":"h","message":"error in array[3]: bad"}`,
	`Dec 20 09:10:11 h 192.0.2.1 dhcpd[3]: x`, `{` + december20 + `"host":"h","message":"192.0.2.1 dhcpd[3]: x"}`,
	`Dec 20 09:10:11 h app: Big Thing[3]: bad`, `{` + december20 + `"host":"h","app":"app","message":"Big Thing[3]: bad"}`,
	`<166>Dec 20 09:10:11 slot1/lb info tmm[7]: x`, local4Info + december20 + `"host":"slot1/lb","app":"tmm","pid":"7","message":"x"}`,
	`<166>Dec 20 09:10:11 lb err tmm[7]: x`, local4Info + december20 + `"host":"lb","message":"err tmm[7]: x"}`,
	`Dec 20 09:10:11 box daemon.warn ntpd: x`, `{` + december20 + `"host":"box","facility":"daemon","severity":"warning","app":"ntpd","message":"x"}`,
}

func TestSyslogHeadersThatHoldFillerWords(t *testing.T) {
	examples{
		`<166>Dec 20 09:10:11 Message forwarded from aix1: sshd[7]: x`, local4Info + december20 + `"host":"aix1","app":"sshd","pid":"7","message":"x"}`,
		`<166>Sun Dec 20 09:10:11 2026 h app: x`, local4Info + december20 + `"host":"h","app":"app","message":"x"}`,
		`<166>2026-12-20 11:10:11+02:00 DST sw1 %%01A/4/B(l): x`, local4Info + december20 + `"host":"sw1","message":"%%01A/4/B(l): x"}`,
	}.check(t, parserOf(t, "syslog"))
}

func TestCitrixDateIsReadInTheOrderThatMakesItRecent(t *testing.T) {
	const want = local4Info + march4 + `"host":"ns1","node":"0-PPE-0","message":"x"}`
	examples{
		`<166> 03/04/2026:09:10:11 GMT ns1 0-PPE-0 : x`, want,
		`<166> 04/03/2026:09:10:11 GMT ns1 0-PPE-0 : x`, want,
	}.check(t, &Syslog{clockAt(t, "Asia/Tokyo", "2026-03-04T09:11:00Z")})
}

func TestParserOfMSGLosesNoFieldOfTheHeader(t *testing.T) {
	for kind, c := range map[string][2]string{
		"logfmt": {`app=dns host=h severity=high`, `"severity":"high",` + december20 + `"host":"h","app":"dns","syslog_severity":"info","syslog_app":"fw"}`},
		"cef":    {`CEF:0|||||||app=dns`, `"severity":"info",` + december20 + `"host":"h","app":"fw","cef_version":"0","ext_app":"dns"}`},
	} {
		e, text := newEvent(`<166>Dec 20 2026 09:10:11 h fw: ` + c[0])
		s := NewSyslog(time.UTC)
		msg := s.Header(e, text)
		s.ParseMessage(e, func() { parserOf(t, kind).Parse(e, msg) })
		if want := `{"facility":"local4",` + c[1]; e.String() != want {
			t.Errorf("%s\n got %s\nwant %s", kind, e, want)
		}
	}
}

func TestAccessBehindProxies(t *testing.T) {
	const (
		rest = ` [04/Mar/2026:09:10:11 +0000] "GET / HTTP/1.1" 200 -`
		list = `"forwarded_for":"192.0.2.16, 10.2.2.22",`
	)
	want := func(who string) string { return `{` + march4 + who + getRoot + `}` }
	examples{
		`192.0.2.16, 10.2.2.22 - -` + rest, want(`"client":"192.0.2.16",` + list),
		`192.0.2.16,2001:db8::1,unknown - jo` + rest, want(`"client":"192.0.2.16","forwarded_for":"192.0.2.16,2001:db8::1,unknown","user":"jo",`),
		`192.0.2.16:443,10.0.0.1 - -` + rest, want(`"client":"192.0.2.16:443","forwarded_for":"192.0.2.16:443,10.0.0.1",`),
		`192.0.2.16, 10.2.2.22 ::1 - -` + rest, want(`"client":"::1",` + list),
		`"192.0.2.16, 10.2.2.22" ::1 - -` + rest, want(`"client":"::1",` + list),
		`::1 (192.0.2.16, 10.2.2.22) - -` + rest, want(`"client":"::1",` + list),
		`"-" ::1 - -` + rest, want(`"client":"::1",`),
		`site:443 192.0.2.16, 10.2.2.22 - -` + rest, want(`"vhost":"site:443","client":"192.0.2.16",` + list),
		`::1 - -` + rest + ` "-" "-" "-"`, want(`"client":"::1",`),
		`::1 - -` + rest + ` "-" "-" "192.0.2.16, 10.2.2.22"`, visited + getRoot + `,` + strings.TrimSuffix(list, ",") + `}`,
		`::1 - -` + rest + ` "-" "-" "0.003" "web"`, visited + getRoot + `,"extra":"\"0.003\" \"web\""}`,
		`::1 - -` + rest + ` "-" "-" 7 "router" 3ms `, visited + getRoot + `,"extra":"7 \"router\" 3ms"}`,
	}.check(t, accessLog{})
}

func TestAccessTimesInOtherForms(t *testing.T) {
	var all examples
	for _, written := range []string{"2026-03-04T10:10:11+01:00", "4/Mar/2026:09:10:11 +0000", "04/Mar/2026 18:10:11", "2026-03-04 10:10:11 +0100"} {
		all = append(all, `::1 - - [`+written+`]  "GET / HTTP/1.1" 200 -`, visited+getRoot+`}`)
	}
	all.check(t, accessLog{clockAt(t, "Asia/Tokyo", "2026-03-04T09:11:00Z")})
}

func TestLogfmtKeepsAValueWithSpacesWhole(t *testing.T) {
	examples{
		`user='ann lee' ok=1`, `{"user":"ann lee","ok":"1"}`,
		`a='it's so' b='' c='x\' y' d="'"`, `{"a":"it's so","b":"","c":"x' y","d":"'"}`,
		`a='tis b='x y'`, `{"a":"'tis","b":"x y"}`,
		`ids=[1 2 3] m=map[a:1 b:2] body={"a": "} x"} at=[::1]:80`, `{"ids":"[1 2 3]","m":"map[a:1 b:2]","body":"{\"a\": \"} x\"}","at":"[::1]:80"}`,
		`a='ann lee', b="x, y",c=1,2`, `{"a":"ann lee","b":"x, y","c":"1,2"}`,
		`re=[a-z b=2`, `{"re":"[a-z","b":"2"}`,
		`a=1 b=1 a=2 b=1 a`, `{"a":["1","2",true],"b":"1"}`,
	}.check(t, logfmt{})
}

func TestCEFLosesNothing(t *testing.T) {
	const header = `CEF:0|Acme|IDS|1|42|a\|b|7|`
	examples{
		`<13>fw1 ` + header + `src=192.0.2.1`, userNotice + `"host":"fw1",` + cefFields + `,"src":"192.0.2.1"}`,
		`fw1 ` + header, `{"host":"fw1",` + cefFields + `}`,
		`<13>Mar  4 09:10:11 h sensor -: ` + header, userNotice + march4 + `"host":"h","extra":"sensor -:",` + cefFields + `}`,
		`{"message":"got ` + header + `"}`, fails,
		`<13>Mar  4 09:10:11 h ids: ` + header + `app=HTTP name=n`, userNotice + march4 + `"host":"h","app":"ids",` + cefFields + `,"ext_app":"HTTP","ext_name":"n"}`,
		header + `app=HTTP src=1 src=2`, `{` + cefFields + `,"app":"HTTP","src":["1","2"]}`,
		header + `a=1 Error,Code=5 ad.Key(2)/x=6 größe=7`, `{` + cefFields + `,"a":"1","Error,Code":"5","ad.Key(2)/x":"6","größe":"7"}`,
		header + `duser=CN=Ann Lee,OU=Sales cs1=Basic YQ== b=2` + "\r\n", `{` + cefFields + `,"duser":"CN=Ann Lee,OU=Sales","cs1":"Basic YQ==","b":"2"}`,
	}.check(t, parserOf(t, "cef"))
}

func TestCEFTimeIsInTheDevicesZone(t *testing.T) {
	for _, extension := range []string{
		"rt=Mar 04 2026 12:10:11 dtz=Europe/Moscow", "dtz=Europe/Moscow rt=Mar 04 12:10:11", "rt=Mar 04 2026 12:10:11 dtz=GMT+3:00",
		"rt=Mar 04 2026 12:10:11 dtz=MSK", "rt=Mar 04 2026 12:10:11 dtz=+0300", "rt=Mar 04 2026 09:10:11 UTC dtz=Europe/Moscow",
		"rt=1772615411000 dtz=+0300", "rt=Mar 04 2026 09:10:11 dtz=Nowhere/Town",
	} {
		got := fieldsOf(t, result(t, parserOf(t, "cef"), "<13>Jan  1 00:00:00 h CEF:0|a|b|c|d|e|1|"+extension))
		if got["@timestamp"] != "2026-03-04T09:10:11Z" {
			t.Errorf("%s gave %v", extension, got)
		}
	}
}

func TestCSVTakesSpacesAroundQuotedCells(t *testing.T) {
	const xyz = `{"a":"x","b.c":"y","d":"z"}`
	examples{
		`"x", "y", "z"`, xyz,
		`"x","y","z" `, xyz,
		" \"x\"\t,y,z", xyz,
		`x, "y, ""z""",`, `{"a":"x","b.c":"y, \"z\"","d":""}`,
		`x, "y" said, z`, `{"a":"x","b.c":" \"y\" said","d":" z"}`,
		`x, "y, z"`, fails,
		`x,y, "cut`, fails,
	}.check(t, parserOf(t, "csv", `columns = ["a", "b.c", "d"]`))
	examples{"\t\"y\" \t", `{"a":"","b":"y","c":""}`}.check(t, parserOf(t, "csv", `columns = ["a", "b", "c"]`, `separator = "\t"`))
}

func TestCSVHeaderMayQuoteItsSeparator(t *testing.T) {
	p := parserOf(t, "csv", `columns = ["who", "total"]`, `header = ["Who", "Total, net"]`).(*csv)
	if isHeader, moved := p.header([]byte(`"Total, net", "Who"`)); !isHeader || !moved {
		t.Fatalf("header: %v, in another order: %v", isHeader, moved)
	}
	examples{`7,jo`, `{"total":"7","who":"jo"}`}.check(t, p.reordered([]byte(`"Total, net", "Who"`)))
}

// Work that grew with the square of these records would take hours.
func TestUnclosedQuotesAndBracketsTakeLinearTime(t *testing.T) {
	for _, c := range [][3]string{
		{"logfmt", "", "a='x "}, {"logfmt", "", "a=[ "}, {"logfmt", "a=", "[{"}, {"cef", "CEF:0|||||||", "name=x, a,b=c== "},
		{"access", "", "1.1.1.1, "}, {"access", "a ", "[1"}, {"syslog", "<1>", "a='x "},
	} {
		line := c[1] + strings.Repeat(c[2], 1<<20/len(c[2]))
		if e, text := newEvent(line); parserOf(t, c[0]).Parse(e, text) != (c[0] != "access") {
			t.Errorf("%s of %.30s gave %.100s", c[0], line, e)
		}
	}
}

func TestCSVHeaderShowsThatSpacesFollowTheSeparator(t *testing.T) {
	p := headedCSV(t)
	for source, row := range map[string]string{"spaced": "time, user, amount", "moved": "user, time, amount", "tight": "time,user,amount", "hint": "sep=,"} {
		if p.Header(source, []byte(row)) != component.MatchingHeader {
			t.Errorf("%q is no header", row)
		}
	}
	examples{"2026-03-04 09:10:11, jo,  7", `{` + march4 + `"user":"jo","amount":"7"}`}.check(t, p.For("spaced"))
	examples{"jo, 2026-03-04 09:10:11, 7", `{"user":"jo",` + march4 + `"amount":"7"}`}.check(t, p.For("moved"))
	examples{"2026-03-04 09:10:11, jo,7", `{` + march4 + `"user":" jo","amount":"7"}`}.check(t, p.For("tight"))
}
