package parse

import "time"

const (
	secondsPerDay = 24 * 60 * 60
	maxFraction   = 9
	// A date without a year may be this far ahead before it is last year's.
	mostAhead = 7 * 24 * time.Hour
)

// A clock supplies what a written time leaves out: the zone and the year.
type clock struct {
	zone *time.Location
	now  func() time.Time
}

func newClock(zone *time.Location) clock {
	if zone == nil {
		zone = time.Local
	}
	return clock{zone, time.Now}
}

// append turns t to UTC and appends it as RFC 3339, if there is such a time.
func (c clock) append(dst []byte, t *stamp) ([]byte, bool) {
	if t.year == 0 {
		t.year = c.yearOf(t)
	}
	if !t.valid() {
		return dst, false
	}
	offset := t.offset
	if !t.zoned {
		offset = c.offsetOf(t)
	}
	if second := uint(t.hour*3600 + t.minute*60 + t.second - offset); second < secondsPerDay {
		t.hour, t.minute, t.second = int(second/3600), int(second/60%60), int(second%60)
	} else if t.setUnix(t.wall() - int64(offset)); !t.valid() {
		return dst, false
	}
	return t.appendUTC(dst), true
}

// yearOf returns the latest year in which t's date is not well in the future.
func (c clock) yearOf(t *stamp) int {
	year, month, day := c.now().Add(mostAhead).UTC().Date()
	if t.month > int(month) || t.month == int(month) && t.day > day {
		year--
	}
	for t.month == 2 && t.day == 29 && !isLeap(year) {
		year--
	}
	return year
}

// offsetOf returns the offset of a time that states none. In an hour that the
// clocks skipped or repeated it is the one from before the change, unless the
// time is being lived through for the second time just now.
func (c clock) offsetOf(t *stamp) int {
	wall := t.wall()
	zoneAt := func(unix int64) (string, int) { return time.Unix(unix, 0).In(c.zone).Zone() }
	nameBefore, before := zoneAt(wall - secondsPerDay)
	nameAfter, after := zoneAt(wall + secondsPerDay)
	if name := t.zoneName; len(name) > 0 {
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
	if fits(after) && (!fits(before) || c.now().Sub(time.Unix(wall-int64(after), 0)).Abs() < 30*time.Minute) {
		return after
	}
	return before
}

func isLeap(year int) bool { return year%4 == 0 && (year%100 != 0 || year%400 == 0) }

var daysInMonth = [...]int{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func (t *stamp) valid() bool {
	return t.year >= 1 && t.year <= 9999 && t.month >= 1 && t.month <= 12 && t.day >= 1 &&
		(t.day <= daysInMonth[t.month] || t.month == 2 && t.day == 29 && isLeap(t.year)) &&
		uint(t.hour) < 24 && uint(t.minute) < 60 && uint(t.second) <= 60
}

// wall returns t's Unix time as if it were in UTC.
func (t *stamp) wall() int64 {
	return time.Date(t.year, time.Month(t.month), t.day, t.hour, t.minute, t.second, 0, time.UTC).Unix()
}

func (t *stamp) setUnix(seconds int64) {
	utc := time.Unix(seconds, 0).UTC()
	year, month, day := utc.Date()
	t.year, t.month, t.day = year, int(month), day
	t.hour, t.minute, t.second = utc.Clock()
	t.offset, t.zoned = 0, true
}

var digitPairs = func() (pairs [256][2]byte) {
	for n := range byte(100) {
		pairs[n] = [2]byte{'0' + n/10, '0' + n%10}
	}
	return pairs
}()

func (t *stamp) appendUTC(dst []byte) []byte {
	dst = append(dst, "0000-00-00T00:00:00"...)
	out := (*[isoLength]byte)(dst[len(dst)-isoLength:])
	put := func(i, n int) { *(*[2]byte)(out[i:]) = digitPairs[uint8(n)] }
	put(0, t.year/100)
	put(2, t.year%100)
	put(5, t.month)
	put(8, t.day)
	put(11, t.hour)
	put(14, t.minute)
	put(17, t.second)
	if len(t.fraction) > 0 {
		dst = append(append(dst, '.'), t.fraction[:min(len(t.fraction), maxFraction)]...)
	}
	return append(dst, 'Z')
}
