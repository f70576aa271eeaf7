// Package ruletest makes what the tests of the geoip and dns rules need. Its
// databases and its name server are stand-ins with invented content.
package ruletest

import (
	"bytes"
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
	named := func(name, codeKey, code string) mmdbtype.Map {
		return mmdbtype.Map{"names": mmdbtype.Map{"en": mmdbtype.String(name)}, mmdbtype.String(codeKey): mmdbtype.String(code)}
	}
	record := mmdbtype.Map{
		"city": named(city, "code", ""), "continent": named("Europe", "code", "EU"), "country": named("United Kingdom", "iso_code", "GB"),
		"subdivisions": mmdbtype.Slice{named("England", "iso_code", "ENG")},
		"location":     mmdbtype.Map{"latitude": mmdbtype.Float64(51.5), "longitude": mmdbtype.Float64(-0.12), "time_zone": mmdbtype.String("Europe/London")},
	}
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "GeoLite2-City"})
	testkit.Must(t, err)
	for _, block := range []string{"81.2.69.0/24", "2a02:cf40::/32"} {
		_, network, _ := net.ParseCIDR(block)
		testkit.Must(t, tree.Insert(network, record))
	}
	var content bytes.Buffer
	_, err = tree.WriteTo(&content)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(path, content.Bytes(), 0o600))
}
