package timestamp

import (
	"cmp"
	"slices"
	"time"
)

const (
	secondsPerDay = 24 * 60 * 60
	maxFraction   = 9
	// A date without a year may be this far ahead before it is last year's.
	mostAhead = 7 * 24 * time.Hour
)

// A Clock supplies what a written time leaves out: the zone and the year.
type Clock struct {
	// Zone is nil for the machine's.
	Zone *time.Location
	Now  func() time.Time
}

// NewClock returns a Clock in zone, or else the machine's.
func NewClock(zone *time.Location) Clock { return Clock{zone, time.Now} }

func (c Clock) location() *time.Location { return cmp.Or(c.Zone, time.Local) }

// Append turns t to UTC and appends it as RFC 3339, if there is such a time.
func (c Clock) Append(dst []byte, t *Parts) ([]byte, bool) {
	if t.Year == 0 {
		t.Year = c.yearOf(t)
	}
	if !t.valid() {
		return dst, false
	}
	offset := t.Offset
	if !t.Zoned {
		offset = c.offsetOf(t)
	}
	if second := uint(t.Hour*3600 + t.Minute*60 + t.Second - offset); second < secondsPerDay {
		t.Hour, t.Minute, t.Second = int(second/3600), int(second/60%60), int(second%60)
		return t.appendUTC(dst), true
	}
	t.setUnix(t.wall() - int64(offset)) // the offset moves it to another day
	if !t.valid() {
		return dst, false
	}
	return t.appendUTC(dst), true
}

// yearOf returns the latest year in which t's date is not well in the future.
func (c Clock) yearOf(t *Parts) int {
	year, month, day := c.Now().Add(mostAhead).UTC().Date()
	if t.Month > int(month) || t.Month == int(month) && t.Day > day {
		year--
	}
	for t.Month == 2 && t.Day == 29 && !isLeap(year) {
		year--
	}
	return year
}

// offsetOf returns the offset of a time that states none. In an hour that the
// clocks skipped or repeated it is the one from before the change, unless the
// time is being lived through for the second time just now.
func (c Clock) offsetOf(t *Parts) int {
	wall := t.wall()
	zoneAt := func(unix int64) (string, int) { return time.Unix(unix, 0).In(c.location()).Zone() }
	nameBefore, before := zoneAt(wall - secondsPerDay)
	nameAfter, after := zoneAt(wall + secondsPerDay)
	if name := t.ZoneName; len(name) > 0 {
		hours, known := hoursEast[string(name)]
		switch {
		case string(name) == nameBefore && nameBefore != nameAfter:
			return before
		case string(name) == nameAfter && nameBefore != nameAfter:
			return after
		case known && string(name) != nameBefore:
			return hours * 3600
		}
	}
	if before == after {
		return before
	}
	fits := func(offset int) bool {
		_, actual := zoneAt(wall - int64(offset))
		return actual == offset
	}
	if fits(after) && (!fits(before) || c.Now().Sub(time.Unix(wall-int64(after), 0)).Abs() < 30*time.Minute) {
		return after
	}
	return before
}

// doubts reports whether t names a zone that could be any of several, such as
// IST, while neither a setting nor the machine's own zone says which.
func (c Clock) doubts(t *Parts) bool {
	if t.Zoned || t.ZoneName == nil || c.location() != time.Local || HasOneMeaning(t.ZoneName) {
		return false
	}
	return !slices.ContainsFunc([]time.Month{time.January, time.July}, func(month time.Month) bool {
		name, _ := time.Date(cmp.Or(t.Year, c.Now().Year()), month, 1, 0, 0, 0, 0, time.Local).Zone()
		return name == string(t.ZoneName)
	})
}

func isLeap(year int) bool { return year%4 == 0 && (year%100 != 0 || year%400 == 0) }

var daysInMonth = [...]int{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func (t *Parts) valid() bool {
	return t.Year >= 1 && t.Year <= 9999 && t.Month >= 1 && t.Month <= 12 && t.Day >= 1 &&
		(t.Day <= daysInMonth[t.Month] || t.Month == 2 && t.Day == 29 && isLeap(t.Year)) &&
		uint(t.Hour) < 24 && uint(t.Minute) < 60 && uint(t.Second) <= 60
}

// wall returns t's Unix time as if it were in UTC.
func (t *Parts) wall() int64 {
	return time.Date(t.Year, time.Month(t.Month), t.Day, t.Hour, t.Minute, t.Second, 0, time.UTC).Unix()
}

func (t *Parts) setUnix(seconds int64) {
	utc := time.Unix(seconds, 0).UTC()
	year, month, day := utc.Date()
	t.Year, t.Month, t.Day = year, int(month), day
	t.Hour, t.Minute, t.Second = utc.Clock()
	t.Offset, t.Zoned = 0, true
}

var digitPairs = func() (pairs [256][2]byte) {
	for n := range byte(100) {
		pairs[n] = [2]byte{'0' + n/10, '0' + n%10}
	}
	return pairs
}()

func (t *Parts) appendUTC(dst []byte) []byte {
	dst = append(dst, "0000-00-00T00:00:00"...)
	out := (*[isoLength]byte)(dst[len(dst)-isoLength:])
	put := func(i, n int) { *(*[2]byte)(out[i:]) = digitPairs[uint8(n)] }
	put(0, t.Year/100)
	put(2, t.Year%100)
	put(5, t.Month)
	put(8, t.Day)
	put(11, t.Hour)
	put(14, t.Minute)
	put(17, t.Second)
	if len(t.Fraction) > 0 {
		dst = append(append(dst, '.'), t.Fraction[:min(len(t.Fraction), maxFraction)]...)
	}
	return append(dst, 'Z')
}
