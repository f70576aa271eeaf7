// Package ruletest makes what the tests of the geoip and dns rules need. Its
// databases and its name server are stand-ins with invented content.
package ruletest

import (
	"bytes"
	"errors"
	"iter"
	"maps"
	"net"
	"os"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/skidway/skidway/component/testkit"
)

// WriteCityDatabase writes a MaxMind file that has 81.2.69.0/24 and 2a02:cf40::/32 in this city.
func WriteCityDatabase(t testing.TB, path, city string) {
	t.Helper()
	testkit.Must(t, WriteCities(path, maps.All(map[string]string{"81.2.69.0/24": city, "2a02:cf40::/32": city})))
}

// WriteCities writes a MaxMind file that has each block of addresses in a city of England.
func WriteCities(path string, cities iter.Seq2[string, string]) error {
	named := func(name, codeKey, code string) mmdbtype.Map {
		return mmdbtype.Map{"names": mmdbtype.Map{"en": mmdbtype.String(name)}, mmdbtype.String(codeKey): mmdbtype.String(code)}
	}
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "GeoLite2-City", IncludeReservedNetworks: true})
	if err != nil {
		return err
	}
	for block, city := range cities {
		_, network, _ := net.ParseCIDR(block)
		err = errors.Join(err, tree.Insert(network, mmdbtype.Map{
			"city": named(city, "code", ""), "continent": named("Europe", "code", "EU"), "country": named("United Kingdom", "iso_code", "GB"),
			"subdivisions": mmdbtype.Slice{named("England", "iso_code", "ENG")},
			"location":     mmdbtype.Map{"latitude": mmdbtype.Float64(51.5), "longitude": mmdbtype.Float64(-0.12), "time_zone": mmdbtype.String("Europe/London")},
		}))
	}
	var content bytes.Buffer
	_, failure := tree.WriteTo(&content)
	return errors.Join(err, failure, os.WriteFile(path, content.Bytes(), 0o600))
}
