package timestamp

import (
	"errors"
	"sync"
	"time"
	_ "time/tzdata" // containers often have no zone files

	"github.com/skidway/skidway/component/option"
)

// A Zone is a `timezone` setting. A nil Location means the machine's.
type Zone struct{ *time.Location }

// UnmarshalOption reads an IANA name, "UTC", or an offset such as "+09:00".
func (z *Zone) UnmarshalOption(n *option.Node) error {
	var t Parts
	if t.ScanOffset([]byte(n.Text), 0) == len(n.Text) && t.Zoned {
		z.Location = time.FixedZone(n.Text, t.Offset)
		return nil
	}
	location, err := time.LoadLocation(n.Text)
	if err != nil || n.Text == "" {
		return errors.New(`must be a zone such as "Europe/Paris", "UTC" or "+09:00"`)
	}
	z.Location = location
	return nil
}

// hoursEast has the zone abbreviations with one usual meaning. CST, IST and
// BST have several.
var hoursEast = map[string]int{
	"UTC": 0, "UT": 0, "GMT": 0, "WET": 0, "WEST": 1,
	"CET": 1, "MET": 1, "MEZ": 1, "CEST": 2, "MEST": 2, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3,
	"WAT": 1, "CAT": 2, "EAT": 3, "PKT": 5, "ICT": 7, "WIB": 7, "PHT": 8, "MYT": 8, "BRT": -3, "ART": -3, "COT": -5, "PET": -5,
	"SAST": 2, "HKT": 8, "SGT": 8, "AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10,
}

// HasOneMeaning reports whether name is a zone's abbreviation with one usual meaning.
func HasOneMeaning(name []byte) bool {
	_, known := hoursEast[string(name)]
	return known
}

// IsZoneName reports whether name is a well-known abbreviation of a zone.
func IsZoneName(name []byte) bool {
	return HasOneMeaning(name) || string(name) == "CST" || string(name) == "IST" || string(name) == "BST"
}

// Names come from events, so only so many are remembered.
const mostZones, longestZone = 1024, 64

var zones struct {
	sync.Mutex
	byName map[string]*time.Location // nil for a name that is no zone's
}

// ZoneNamed returns the zone with an IANA name such as Europe/Paris, or nil.
func ZoneNamed(name []byte) *time.Location {
	if len(name) == 0 || len(name) > longestZone || !isCapital(name[0]) || string(name) == "Local" {
		return nil
	}
	zones.Lock()
	defer zones.Unlock()
	zone, seen := zones.byName[string(name)]
	if !seen {
		if zones.byName == nil || len(zones.byName) == mostZones {
			zones.byName = map[string]*time.Location{}
		}
		zone, _ = time.LoadLocation(string(name))
		zones.byName[string(name)] = zone
	}
	return zone
}
