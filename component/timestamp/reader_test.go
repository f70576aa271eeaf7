package timestamp

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

// fails stands for no time.
const fails = "fails"

// examples holds texts, each followed by its result.
type examples []string

func clockAt(t testing.TB, zone, now string) Clock {
	location, err := time.LoadLocation(zone)
	testkit.Must(t, err)
	instant, err := time.Parse(time.RFC3339, now)
	testkit.Must(t, err)
	return Clock{location, func() time.Time { return instant }}
}

func yearsEnd(t testing.TB) Clock { return clockAt(t, "UTC", "2026-12-20T00:00:00Z") }

func checkTimes(t *testing.T, c Clock, formats []string, all examples) {
	t.Helper()
	r, err := NewReader(formats, nil)
	testkit.Must(t, err)
	r.Clock = c
	for i := 0; i < len(all); i += 2 {
		got, ok := r.Append([]byte(">"), []byte(all[i]))
		if !ok {
			got = append(got, fails...)
		}
		if string(got) != ">"+all[i+1] {
			t.Errorf("%q as %q: got %s, want %s", all[i], formats, got[1:], all[i+1])
		}
	}
}

func TestCommonTimeFormats(t *testing.T) {
	var all examples
	for _, text := range []string{
		"2026-03-04T09:10:11Z", "2026-03-04 10:10:11+01", "2026-03-04 04:10:11 -0500", " 2026-03-04t09:10:11 ", "20260304T091011Z",
		"04/Mar/2026:09:10:11 +0000", "Mar  4 09:10:11", "MARCH 04 2026 09:10:11", "Wed, 04 Mar 2026 09:10:11 GMT", "2026/03/04 09:10:11",
		"Wed Mar  4 01:10:11 PST 2026", "2026-03-04 10:10:11 +0100 CET", "04-Mar-2026 09:10:11", "Mar 4, 2026 9:10:11 AM",
	} {
		all = append(all, text, "2026-03-04T09:10:11Z")
	}
	checkTimes(t, yearsEnd(t), nil, append(all,
		"2026-03-04 09:10:11,1234567891", "2026-03-04T09:10:11.123456789Z", "2026-03-04", "2026-03-04T00:00:00Z",
		"03/04/2026 09:10:11", fails, "2026-02-29T00:00:00Z", fails, "2026-03-04T24:00:00Z", fails, "9999-12-31T23:59:59-01:00", fails,
		"2026-03-04T09:10:11Z and more", fails, "Marx 4 09:10:11", fails, "", fails, "200", fails, "20260304", fails))
}

func TestOtherUsualSpellings(t *testing.T) {
	var all examples
	for _, text := range []string{
		"04-Mar-2026 09:10:11 UTC", "20260304091011", "20260304 09:10:11", "20260304-091011", "20260304101011+0100", "04.03.2026 09:10:11",
		"2026-03-04T10:10:11+01:00[Europe/Paris]", "2026-03-04T10:10:11[Europe/Paris]", "2026-03-04 10:10:11 Europe/Paris",
		"Wed Mar 04 2026 10:10:11 GMT+0100 (Central European Standard Time)", "Wednesday, March 4th, 2026 at 9:10:11 am", "2026-3-4 9:10:11",
		"2026-03-04 04:10:11 AM EST", "2026-03-04 06:10:11PM +09:00", "2026-03-04_09-10-11", "2026-03-04-09.10.11", "2026-Mar-04 09:10:11",
		"4 March 2026 09:10:11", "Wed Mar 04 09:10:11 +0000 2026", "Wed 04 Mar 2026 10:10:11 AM CET", "2026/03/04 - 09:10:11",
		"2026-03-04 10:10:11 +0100 CET m=+0.001", "[04/Mar/2026:10:10:11 +0100]", "Mar 4, 2026 9:10:11 a.m.", "Mar 4, 2026, 9:10:11\u202fAM", "2026-03-04 09:10:11 utc",
		"2026-03-04 10:10:11 UTC+1", "2026-03-04 04:10:11 GMT-5", "2026-03-04 14:40:11 +5:30", "2026:03:04-09:10:11", "20260304.091011",
	} {
		all = append(all, text, "2026-03-04T09:10:11Z")
	}
	checkTimes(t, yearsEnd(t), nil, append(all,
		"2026-03-04 09:10:11 PM", "2026-03-04T21:10:11Z", "2026-03-04 12:10:11 AM", "2026-03-04T00:10:11Z", "2026-03-04 12:10 PM", "2026-03-04T12:10:00Z",
		"202603040910", "2026-03-04T09:10:00Z", "20260304091011123", "2026-03-04T09:10:11.123Z", "2026.03.04 09:10:11.123", "2026-03-04T09:10:11.123Z",
		"2026-03-04 09:10:11:123", "2026-03-04T09:10:11.123Z", "Mar 4, 2026 @ 09:10:11.123", "2026-03-04T09:10:11.123Z",
		"24.03.2026 09:10:11", "2026-03-24T09:10:11Z", "24/03/2026 09:10:11", "2026-03-24T09:10:11Z", "3/24/2026 9:10:11 AM", "2026-03-24T09:10:11Z"))
}

func TestDoubtfulTimesAreNotGuessed(t *testing.T) {
	var all examples
	for _, text := range []string{
		"134170890110000000", "639082122110000000", "2026030409", "260304091011", "9999999999", "04-03-2026 09:10:11", "04/03/26 09:10:11",
		"03.24.2026 09:10:11", "2026-03-04 13:10:11 AM", "2026-03-04 00:10:11 PM", "2026-03-04 09:10:11 INFO", "2026-03-04 09:10:11 XST",
		"2026-03-04T09:10:11[Mars/Base]", "2026-03-04 09:10:11 +0100 +0200", "2026-03-0409:10:11", "0000-00-00 00:00:00", "Mar 4", "09:10:11", "1.2.3",
		"2026-03-04-03:00", "2026-03-04 09:10:11 +530", "0000:03:04 09:10:11",
	} {
		all = append(all, text, fails)
	}
	checkTimes(t, Clock{Now: yearsEnd(t).Now}, nil, all)
	checkTimes(t, Clock{time.Local, yearsEnd(t).Now}, nil, all)
	checkTimes(t, yearsEnd(t), []string{"%F %T %Z"}, examples{"2026-03-04 09:10:11 PM", fails})
}

func TestAZonesNameSettlesTheRepeatedHour(t *testing.T) {
	checkTimes(t, clockAt(t, "Europe/Dublin", "2026-12-20T00:00:00Z"), nil, examples{
		"2026-10-25 01:30:00 IST", "2026-10-25T00:30:00Z", "2026-10-25 01:30:00 GMT", "2026-10-25T01:30:00Z",
	})
}

func TestNearMissesOfAFormat(t *testing.T) {
	checkTimes(t, yearsEnd(t), nil, examples{"2026-03-04 09.10", fails, "1e999", fails})
	checkTimes(t, yearsEnd(t), []string{"%F  %I:%M %p"}, examples{"2026-03-04 09:10 PM", "2026-03-04T21:10:00Z", "2026-03-04 13:10 AM", fails})
}

func TestParseAllocatesNothing(t *testing.T) {
	want := time.Date(2026, 3, 4, 9, 10, 11, 123e6, time.UTC)
	for _, text := range []string{"2026-03-04T14:40:11.123+0530", "1772615411123", "Wed, 4 March 2026 10:10:11.123 Europe/Paris", "yesterday"} {
		data := []byte(text)
		if got, ok := Parse(data); ok != (text != "yesterday") || ok && !got.Equal(want) {
			t.Errorf("%s: got %v, %v", text, got, ok)
		}
		if n := testing.AllocsPerRun(10, func() { Parse(data) }); n > 0 {
			t.Errorf("%s: %v allocations", text, n)
		}
	}
}

func TestTimeLayouts(t *testing.T) {
	for format, all := range map[string]examples{
		"%d/%m/%Y %H:%M":       {"3/04/2026 09:10", "2026-04-03T09:10:00Z", "3/13/2026 09:10", fails},
		"%D %r":                {"03/04/69 12:10:11 AM", "1969-03-04T00:10:11Z", "03/04/68 12:10:11 pm", "2068-03-04T12:10:11Z"},
		"%F %T.%f %:z":         {"2026-03-04 09:10:11.5 +05:30", "2026-03-04T03:40:11.5Z", "2026-03-04 09:10:11 Z", "2026-03-04T09:10:11Z"},
		"%Y%m%d%H%M%S%L":       {"20260304091011007", "2026-03-04T09:10:11.007Z"},
		"%Y.%j 100%%":          {"2024.366 100%", "2024-12-31T00:00:00Z", "2025.366 100%", fails},
		"%H:%M:%S.%d.%m.%Y":    {"09:10:11.04.03.2026", "2026-03-04T09:10:11Z"},
		"%A, %e %B %Y at %k h": {"Wednesday,  4 March 2026 at  9 h", "2026-03-04T09:00:00Z"},
		"unix":                 {"0", "1970-01-01T00:00:00Z", "1750000000000", fails, "-1", fails},
		"UNIX_MS":              {"5", "1970-01-01T00:00:00.005Z"},
	} {
		checkTimes(t, yearsEnd(t), []string{format}, all)
	}
	for format, want := range map[string]string{
		"rfc339": "did you mean `rfc3339`", "2006-01-02": "%Y-%m-%d", "%F %U": "`%U`", "%F %": "`%`", "%H:%M": "has no date",
		"%Y-%M-%d %H:%m": "the month is %m", "%F %H:%m": "%m twice", "%F %I:%M": "no %p",
	} {
		if _, err := NewReader([]string{format}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", format, err, want)
		}
	}
}

func TestEpochsAreNotRounded(t *testing.T) {
	const instant = "2025-06-15T15:06:40"
	for format, text := range map[string]string{
		"unix": "1750000000", "unix_ms": "1750000000000", "unix_us": "1750000000000000", "unix_ns": "1750000000000000000", "%s": "1.75e+09",
	} {
		checkTimes(t, yearsEnd(t), []string{format}, examples{text, instant + "Z"})
		checkTimes(t, yearsEnd(t), nil, examples{text, instant + "Z"})
	}
	checkTimes(t, yearsEnd(t), nil, examples{
		"1750000000123456789", instant + ".123456789Z", "1750000000.000000001", instant + ".000000001Z", "1750000000123.5", instant + ".1235Z",
	})
}

func TestSkippedAndRepeatedHours(t *testing.T) {
	checkTimes(t, clockAt(t, "Europe/Paris", "2026-01-01T00:00:00Z"), nil, examples{
		"2025-03-30 01:59:59", "2025-03-30T00:59:59Z", "2025-03-30 02:20:00", "2025-03-30T01:20:00Z", "2025-03-30 03:00:00", "2025-03-30T01:00:00Z",
		"2025-10-26 02:20:00", "2025-10-26T00:20:00Z", "2025-10-26 02:20:00 CET", "2025-10-26T01:20:00Z", "2025-10-26 03:00:00", "2025-10-26T02:00:00Z",
	})
	checkTimes(t, clockAt(t, "America/Los_Angeles", "2026-01-01T00:00:00Z"), nil, examples{
		"2025-03-09 02:20:00", "2025-03-09T10:20:00Z", "2025-11-02 01:20:00", "2025-11-02T08:20:00Z",
	})
	for _, now := range []string{"2025-10-26T00:20:00Z", "2025-10-26T01:20:00Z"} {
		checkTimes(t, clockAt(t, "Europe/Paris", now), nil, examples{"Oct 26 02:20:00", now})
	}
}

func TestZoneNames(t *testing.T) {
	checkTimes(t, clockAt(t, "Asia/Manila", "2026-01-01T00:00:00Z"), nil, examples{
		"2025-01-01 08:00:00 PST", "2025-01-01T00:00:00Z", "2025-01-01 08:00:00 EST", "2025-01-01T13:00:00Z", "2025-01-01 08:00:00 CST", "2025-01-01T00:00:00Z",
	})
}

func TestMissingYear(t *testing.T) {
	checkTimes(t, clockAt(t, "UTC", "2027-01-01T00:00:01Z"), nil, examples{
		"Dec 31 23:59:58", "2026-12-31T23:59:58Z", "Jan  1 00:00:00", "2027-01-01T00:00:00Z",
		"Jun  1 00:00:00", "2026-06-01T00:00:00Z", "Feb 29 00:00:00", "2024-02-29T00:00:00Z",
	})
	checkTimes(t, clockAt(t, "UTC", "2026-12-31T23:59:00Z"), nil, examples{"Jan  1 00:00:02", "2027-01-01T00:00:02Z"})
}

func TestTimesAgreeWithTheStandardLibrary(t *testing.T) {
	random, c := rand.New(rand.NewPCG(1, 2)), yearsEnd(t)
	for range 2000 {
		instant := time.Unix(random.Int64N(1<<33), 0).In(time.FixedZone("", 900*(random.IntN(105)-48)))
		for _, layout := range []string{time.RFC3339, time.RFC1123Z, "02/Jan/2006:15:04:05 -0700"} {
			checkTimes(t, c, nil, examples{instant.Format(layout), instant.UTC().Format(time.RFC3339)})
		}
	}
}

func TestZoneSetting(t *testing.T) {
	for text, want := range map[string]string{
		"Asia/Tokyo": "+0900", "UTC": "+0000", "+09:00": "+0900", "-0330": "-0330", "Mars/Base": fails, "+25:00": fails, "": fails,
	} {
		var z Zone
		got := fails
		if z.UnmarshalOption(&option.Node{Text: text}) == nil {
			got = time.Unix(0, 0).In(z.Location).Format("-0700")
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzTimeReader(f *testing.F) {
	f.Add("rfc3339", "2026-03-04T09:10:11.5+01:00")
	f.Add("%e %b %y %I%p %Z", "4 Mar 26 9pm CET")
	f.Add("", "Wed Mar 4th, 2026 at 9:10:11 PM GMT+01 (CET)")
	f.Add("", "20260304T091011.5[Europe/Paris]")
	f.Add("", "24/03/2026:09.10.11 UTC")
	f.Add("unix_ms", "1.75e12")
	f.Fuzz(func(t *testing.T, format, text string) {
		if IsRFC3339([]byte(text)) {
			want, err := time.Parse(time.RFC3339, text)
			if got, _ := Parse([]byte(text)); err != nil || !got.Equal(want) {
				t.Errorf("got %v, want %v, %v", got, want, err)
			}
		}
		for _, formats := range [][]string{nil, {format}} {
			r, err := NewReader(formats, time.UTC)
			if err != nil {
				continue
			}
			if got, ok := r.Append(nil, []byte(text)); ok {
				_, err := time.Parse(time.RFC3339, string(got))
				testkit.Must(t, err)
			}
		}
	})
}
