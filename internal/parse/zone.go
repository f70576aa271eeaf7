package parse

import (
	"errors"
	"time"
	_ "time/tzdata" // containers often have no zone files

	"github.com/skidway/skidway/internal/option"
)

// A Zone is a `timezone` setting. A nil Location means the machine's.
type Zone struct{ *time.Location }

// UnmarshalOption reads an IANA name, "UTC", or an offset such as "+09:00".
func (z *Zone) UnmarshalOption(n *option.Node) error {
	var t stamp
	if t.scanOffset([]byte(n.Text), 0) == len(n.Text) && t.zoned {
		z.Location = time.FixedZone(n.Text, t.offset)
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
	"SAST": 2, "HKT": 8, "SGT": 8, "AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
	"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10,
}

func isZoneName(name []byte) bool {
	_, known := hoursEast[string(name)]
	return known || string(name) == "CST" || string(name) == "IST" || string(name) == "BST"
}
