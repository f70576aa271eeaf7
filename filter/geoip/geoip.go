// Package geoip describes IP addresses from a MaxMind database, for the geoip rule.
package geoip

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// A Database is the content of one file. It is safe for concurrent use.
type Database struct {
	reader *maxminddb.Reader
	file   os.FileInfo
}

// opened lets the rules that name one file share its content, for as long as any does.
var opened = struct {
	sync.Mutex
	byPath map[string]weak.Pointer[Database]
}{byPath: map[string]weak.Pointer[Database]{}}

// Open reads a database into memory. It is not mapped, because the process would die
// if a download then wrote over the file.
func Open(path string) (*Database, error) {
	opened.Lock()
	defer opened.Unlock()
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if db := opened.byPath[path].Value(); db != nil && os.SameFile(file, db.file) && file.Size() == db.file.Size() && file.ModTime().Equal(db.file.ModTime()) {
		return db, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reader, err := maxminddb.OpenBytes(content)
	if err != nil {
		return nil, fmt.Errorf("%s is no whole MaxMind database; unpack the download, and name the .mmdb file in it", path)
	}
	db := &Database{reader, file}
	opened.byPath[path] = weak.Make(db)
	return db, nil
}

type place struct {
	Code    string `maxminddb:"code"`
	ISOCode string `maxminddb:"iso_code"`
	Names   struct {
		English string `maxminddb:"en"`
	} `maxminddb:"names"`
}

type record struct {
	City         place   `maxminddb:"city"`
	Continent    place   `maxminddb:"continent"`
	Country      place   `maxminddb:"country"`
	Postal       place   `maxminddb:"postal"`
	Subdivisions []place `maxminddb:"subdivisions"`
	Location     struct {
		Latitude  *float64 `maxminddb:"latitude"`
		Longitude *float64 `maxminddb:"longitude"`
		MetroCode uint     `maxminddb:"metro_code"`
		TimeZone  string   `maxminddb:"time_zone"`
	} `maxminddb:"location"`
	Number       uint   `maxminddb:"autonomous_system_number"`
	Organization string `maxminddb:"autonomous_system_organization"`

	address netip.Addr
	region  place
}

// A property is one member of the result. Its value is nil or the zero value if
// the record lacks it. One that only Logstash, or only ECS, has lacks the other's name.
type property struct {
	ecs, flat string
	value     func(*record) any
}

var properties = []property{
	{"", "ip", func(r *record) any { return r.address.String() }},
	{"city_name", "city_name", func(r *record) any { return r.City.Names.English }},
	{"continent_code", "continent_code", func(r *record) any { return r.Continent.Code }},
	{"country_iso_code", "country_code2", func(r *record) any { return r.Country.ISOCode }},
	{"", "country_code3", func(r *record) any { return r.Country.ISOCode }}, // Logstash has two letters here too
	{"country_name", "country_name", func(r *record) any { return r.Country.Names.English }},
	{"", "region_code", func(r *record) any { return r.region.ISOCode }},
	{"region_iso_code", "", func(r *record) any {
		if r.region.ISOCode == "" {
			return nil
		}
		return r.Country.ISOCode + "-" + r.region.ISOCode
	}},
	{"region_name", "region_name", func(r *record) any { return r.region.Names.English }},
	{"postal_code", "postal_code", func(r *record) any { return r.Postal.Code }},
	{"timezone", "timezone", func(r *record) any { return r.Location.TimeZone }},
	{"", "dma_code", func(r *record) any { return r.Location.MetroCode }},
	{"", "latitude", func(r *record) any { return r.Location.Latitude }},
	{"", "longitude", func(r *record) any { return r.Location.Longitude }},
	{"location", "location", func(r *record) any {
		if r.Location.Latitude == nil || r.Location.Longitude == nil {
			return nil
		}
		return &struct {
			Lat float64 `json:"lat"`
			Lon float64 `json:"lon"`
		}{*r.Location.Latitude, *r.Location.Longitude}
	}},
	{"number", "asn", func(r *record) any { return r.Number }},
	{"", "as_org", func(r *record) any { return r.Organization }},
	{"organization", "", func(r *record) any {
		if r.Organization == "" {
			return nil
		}
		return map[string]string{"name": r.Organization}
	}},
}

// A Layout is the members of the result, each under its name.
type Layout []member

type member struct {
	name  string
	value func(*record) any
}

// NewLayout has ECS's names, or the flat ones of Logstash. If only is not empty, it
// has just those.
func NewLayout(flat bool, only []string) (layout Layout, _ error) {
	var known []string
	for _, p := range properties {
		name := p.ecs
		if flat {
			name = p.flat
		}
		if name == "" {
			continue
		}
		known = append(known, name)
		if len(only) == 0 || slices.Contains(only, name) {
			layout = append(layout, member{name, p.value})
		}
	}
	for _, name := range only {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no `%s`; %s", name, option.Suggest(name, known))
		}
	}
	return layout, nil
}

// HasAddress reports whether the result repeats the address.
func (l Layout) HasAddress() bool { return l[0].name == "ip" }

// Describe returns a JSON object, or nil if the database knows nothing of the address.
func (db *Database) Describe(address netip.Addr, layout Layout) ([]byte, error) {
	if address.Is6() && db.reader.Metadata.IPVersion == 4 {
		return nil, nil
	}
	result := db.reader.Lookup(address)
	if !result.Found() {
		return nil, result.Err()
	}
	r := &record{address: address}
	if err := result.Decode(r); err != nil {
		return nil, err
	}
	if len(r.Subdivisions) > 0 {
		r.region = r.Subdivisions[len(r.Subdivisions)-1]
	}
	object := []byte{'{'}
	for _, m := range layout {
		value := m.value(r)
		if value == nil || reflect.ValueOf(value).IsZero() {
			continue
		}
		object = append(event.AppendQuoted(object, []byte(m.name)), ':')
		if text, isText := value.(string); isText {
			object = append(event.AppendQuoted(object, []byte(text)), ',')
			continue
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		object = append(append(object, encoded...), ',')
	}
	if len(object) == 1 {
		return nil, nil
	}
	return event.CloseJSON(object, '}'), nil
}

// IsOfNetworks reports whether the database tells whose network an address is in.
func (db *Database) IsOfNetworks() bool {
	return strings.Contains(db.reader.Metadata.DatabaseType, "ASN")
}
