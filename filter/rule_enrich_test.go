package filter_test

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/filter/ruletest"
)

func TestLookupReadsJSONAndYAML(t *testing.T) {
	for name, content := range map[string]string{
		"keys.json": "\uFEFF{\"007\": {\"team\": \"shop\", \"n\": 1.10},\r\n\"x\": null}",
		"rows.json": `[{"k": "007", "team": "shop", "n": 1.10}]`,
		"keys.yml":  "# teams\r\nbase: &b\r\n  team: shop\r\n007:\r\n  <<: *b\r\n  n: 1.10\r\n",
	} {
		dir := t.TempDir()
		testkit.WriteFile(t, filepath.Join(dir, name), content)
		p, err := compileIn(t, dir, rules(`type = "lookup", field = "k", target = "o", default = { team = "none" }, file = "`+name+`"`))
		testkit.Must(t, err)
		got := results(p.Run(testkit.Batch(t, `{"k":"007"}`, `{"k":7}`, `{}`)))
		if !slices.Equal(got, out(`{"k":"007","o":{"team":"shop","n":1.10}}`, `{"k":7,"o":{"team":"none"}}`, `{}`)) {
			t.Errorf("%s gives %s", name, got)
		}
	}
}

func TestALookupKeepsTheKindsOfYAML(t *testing.T) {
	for content, want := range map[string]string{
		"a: [True, FALSE, ~, 'true', no]": `{"k":"a","o":[true,false,null,"true","no"]}`,
		"# nothing yet\n":                 `{"k":"a"}`,
	} {
		path := testkit.WriteFile(t, filepath.Join(t.TempDir(), "t.yml"), content)
		play(t, []scenario{{content, rules(fmt.Sprintf(`type = "lookup", key = "k", target = "o", file = %q`, path)), `{"k":"a"}`, out(want)}})
	}
}

func TestMistakesInALookupFileAreRefused(t *testing.T) {
	var manyColumns string
	for i := range 2000 {
		manyColumns += fmt.Sprintf(`"c%d":1,`, i)
	}
	manyColumns += `"last":1`
	for _, c := range [][3]string{
		{"t.json", "{\n\"a\": }", "t.json:2"},
		{"t.json", `"a"`, "a value or fields for each key"},
		{"t.json", `[{"k":1,"v":1},{"v":2}]`, "row 2 has no `k`"},
		{"t.json", `[{"k":1,"v":1},{"k":1,"v":2}]`, "row 2: an earlier row has the same key"},
		{"t.yml", "a: [", "not valid YAML"},
		{"t.json", `[1]`, "row 1 has no `k`"},
		{"t.json", `{"a":{` + manyColumns + `}}`, "different fields"},
		{"t.yml", "a: &a [*a]", "never end"},
		{"t.csv", "k,v,v\n", "column 3 needs a name of its own"},
		{"t.csv", "k,v\n,1\n", "nothing in column 1"},
	} {
		dir := t.TempDir()
		testkit.WriteFile(t, filepath.Join(dir, c[0]), c[1])
		if _, err := compileIn(t, dir, rules(`type = "lookup", field = "k", target = "o", file = "`+c[0]+`"`)); !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%q: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestUserAgent(t *testing.T) {
	const header = `"Mozilla/5.0 (X11; Linux x86_64; rv:109.0) Gecko/20100101 Firefox/112.0"`
	play(t, []scenario{
		{"Logstash's names", rules(`type = "useragent", field = "a", names = "logstash", prefix = "_"`), `{"a":` + header + `}`, out(`{"a":` + header +
			`,"_name":"Firefox","_version":"112.0","_major":"112","_minor":"0","_os":"Linux","_os_name":"Linux","_os_full":"Linux","_device":"Other"}`)},
		{"the header stays under its own name", rules(`type = "useragent", field = "user_agent"`), `{"user_agent":` + header + `}`,
			out(`{"user_agent":{"name":"Firefox","version":"112.0","os":{"name":"Linux","full":"Linux"},"device":{"name":"Other"},"original":` + header + `}}`)},
		{"no header", rules(`type = "useragent", field = "a"`), `{"a":""}`, out(`{"a":""}`)},
	})
}

func TestGeoIP(t *testing.T) {
	path := filepath.Join(t.TempDir(), "city.mmdb")
	ruletest.WriteCityDatabase(t, path, "London")
	rule := func(keys string) string {
		return rules(fmt.Sprintf(`type = "geoip", field = "ip", database = %q, %s`, path, keys))
	}
	play(t, []scenario{
		{"Logstash's names", rule(`names = "logstash", target = "g"`), `{"ip":"81.2.69.1"}`, out(`{"ip":"81.2.69.1","g":{"ip":"81.2.69.1","city_name":"London",` +
			`"continent_code":"EU","country_code2":"GB","country_code3":"GB","country_name":"United Kingdom","region_code":"ENG","region_name":"England",` +
			`"timezone":"Europe/London","latitude":51.5,"longitude":-0.12,"location":{"lat":51.5,"lon":-0.12}}}`)},
		{"IPv6 with a port", rule(`fields = "region_iso_code"`), `{"ip":"[2a02:cf40::1]:80"}`, out(`{"ip":"[2a02:cf40::1]:80","geo":{"region_iso_code":"GB-ENG"}}`)},
		{"a private address", rule(`target = "g"`), `{"ip":"10.0.0.1"}`, out(`{"ip":"10.0.0.1"}`)},
		{"no address", rule(`target = "g"`), `{"ip":"-"}`, out(`{"ip":"-","tags":["_rule_failure"]}`)},
		{"null", rule(`target = "g"`), `{"ip":null}`, out(`{"ip":null}`)},
		{"the first of a list", rule(`fields = "city_name"`), `{"ip":["81.2.69.1","::1"]}`, out(`{"ip":["81.2.69.1","::1"],"geo":{"city_name":"London"}}`)},
		{"only what the database lacks", rule(`fields = "organization"`), `{"ip":"81.2.69.1"}`, out(`{"ip":"81.2.69.1"}`)},
	})
	for keys, want := range map[string]string{`target = "ip"`: "would replace the address", `fields = "city_nam"`: "did you mean `city_name`?"} {
		if _, err := compileIn(t, ".", rule(keys)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
	testkit.WriteFile(t, path, "half a download")
	if _, err := compileIn(t, ".", rule(`target = "g"`)); err == nil || !strings.Contains(err.Error(), "no whole MaxMind database") {
		t.Errorf("the error is %v", err)
	}
}

func TestGeoIPWithADatabaseOfIPv4Networks(t *testing.T) {
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "GeoLite2-ASN", IPVersion: 4, IncludeReservedNetworks: true})
	testkit.Must(t, err)
	for last, record := range []mmdbtype.Map{
		{"autonomous_system_number": mmdbtype.Uint32(64496), "autonomous_system_organization": mmdbtype.String("Example")},
		{"autonomous_system_number": mmdbtype.String("no number")},
	} {
		testkit.Must(t, tree.Insert(&net.IPNet{IP: net.IP{192, 0, 2, byte(last)}, Mask: net.CIDRMask(32, 32)}, record))
	}
	var content strings.Builder
	_, err = tree.WriteTo(&content)
	testkit.Must(t, err)
	path := testkit.WriteFile(t, filepath.Join(t.TempDir(), "asn.mmdb"), content.String())
	rule := rules(fmt.Sprintf(`type = "geoip", field = "ip", target = "as", database = %q`, path))
	play(t, []scenario{
		{"a network", rule, `{"ip":"192.0.2.0"}`, out(`{"ip":"192.0.2.0","as":{"number":64496,"organization":{"name":"Example"}}}`)},
		{"IPv4 written as IPv6", rule, `{"ip":"::ffff:192.0.2.0"}`, out(`{"ip":"::ffff:192.0.2.0","as":{"number":64496,"organization":{"name":"Example"}}}`)},
		{"IPv6", rule, `{"ip":"2001:db8::1"}`, out(`{"ip":"2001:db8::1"}`)},
		{"a damaged record", rule, `{"ip":"192.0.2.1"}`, out(`{"ip":"192.0.2.1","tags":["_rule_failure"]}`)},
	})
}

func TestDNSAsksOnceAndOutlastsASilentServer(t *testing.T) {
	server := ruletest.StartNameServer(t)
	rule := func(timeout string) *filter.Pipeline {
		return compile(t, rules(fmt.Sprintf(`type = "dns", field = "a", target = "b", server = %q, timeout = %q`, server.Address, timeout)))
	}
	p := rule("30s")
	in := []string{`{"a":"192.0.2.7"}`, `{"a":"printer.example.com."}`, `{"a":"192.0.2.8"}`, `{"a":"not a name"}`}
	want := out(`{"a":"192.0.2.7","b":"printer.example.com"}`, `{"a":"printer.example.com.","b":"192.0.2.7"}`, in[2], in[3])
	got, asked := results(p.Run(testkit.Batch(t, in...))), server.Queries.Load()
	if again := results(p.Run(testkit.Batch(t, in...))); !slices.Equal(got, want) || !slices.Equal(again, want) || server.Queries.Load() != asked {
		t.Errorf("out came %s and %s, after %d and %d queries", got, again, asked, server.Queries.Load())
	}

	// Were each of these to wait its turn, the test would run for hours.
	server.Silent.Store(true)
	in = nil
	for i := range 50_000 {
		in = append(in, fmt.Sprintf(`{"a":"10.0.%d.%d"}`, i/256, i%256))
	}
	p = rule("200ms")
	defer p.Close(nil)
	p.Run(testkit.Batch(t, in...))
	if failed := p.Counts()[0].Failed; failed != int64(len(in)) {
		t.Errorf("%d events were tagged", failed)
	}
}
