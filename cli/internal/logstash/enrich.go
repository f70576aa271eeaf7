package logstash

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/skidway/skidway/cli/internal/logstash/syntax"
)

// This file converts the filters that add what a table or a database knows.

// geoFields has the names in Logstash's `fields` that the rule has others for, without ECS and with it.
var geoFields = map[string][2]string{
	"autonomous_system_number": {"asn", "number"}, "autonomous_system_organization": {"as_org", "organization"},
	"country_code2": {"country_code2", "country_iso_code"}, "country_code3": {"country_code3", "country_iso_code"},
	"region_code": {"region_code", "region_iso_code"}, "latitude": {"latitude", "location"}, "longitude": {"longitude", "location"},
	"ip": {"ip", ""}, "dma_code": {"dma_code", ""}, "continent_name": {}, "real_region_name": {}, "area_code": {},
}

func (p *plugin) geoip() []*table {
	p.ignore("cache_size lru_cache_size")
	source, target, database := p.required("source"), p.text("target"), p.path(p.text("database"))
	kind, bundled := "CITY", p.c.CityDatabase
	if p.text("default_database_type") == "ASN" && database == "" || strings.Contains(filepath.Base(database), "ASN") {
		kind, bundled = "ASN", p.c.ASNDatabase
	}
	if strings.HasSuffix(database, ".dat") {
		p.note("%s has a format that MaxMind no longer offers, so it is not used", database)
		database = ""
	}
	database = cmp.Or(database, bundled)
	if database == "" {
		p.note("Skidway bundles no database; pass --geoip, or set GEOIP_%s_DATABASE to a GeoLite2 file of that kind", kind)
		database = "${GEOIP_" + kind + "_DATABASE}"
	}
	var only []string
	for _, name := range p.texts("fields") {
		name = strings.ToLower(name)
		if own, differs := geoFields[name]; differs && p.named(own[0], own[1]) == "" {
			p.note("the rule has no `%s`, so that field is left out", name)
		} else {
			only = append(only, cmp.Or(p.named(own[0], own[1]), name))
		}
	}
	var after []*table
	under := cmp.Or(target, "geoip")
	if parts := partsOf(source); p.ecs {
		if last := len(parts) - 1; target == "" && last > 0 && parts[last] == "ip" {
			target = "[" + strings.Join(parts[:last], "][") + "]"
		} else if target == "" {
			p.refuse("with ECS it needs a `target`; correct the original, or pass --ecs disabled")
		}
		under = inside(target, map[string]string{"CITY": "geo", "ASN": "as"}[kind])
		if field(source) != field(inside(target, "ip")) && len(only) == 0 {
			after = rules(newRule("set", "field", field(inside(target, "ip")), "expr", operand(source)))
		}
	}
	return p.decorated(newRule("geoip", "field", field(source), "database", database, "target", field(under), "names", p.named("logstash", ""), "fields", only,
		"required", true, "tag_on_failure", p.failureTags("_geoip_lookup_failure")), after...)
}

func (p *plugin) userAgent() []*table {
	p.ignore("lru_cache_size")
	if p.has("regexes") {
		p.note("the rule has ua-parser's patterns built in, and does not read `regexes`")
	}
	prefix := p.text("prefix")
	return p.decorated(newRule("useragent", "field", field(p.required("source")), "target", field(p.text("target")),
		"names", p.named("logstash", ""), "prefix", p.named(prefix, "")))
}

func (p *plugin) translate() []*table {
	p.ignore("refresh_interval refresh_behaviour yaml_dictionary_code_point_limit")
	p.only("exact", "true")
	source := p.required("source", "field")
	target := cmp.Or(p.text("target", "destination"), p.named("translation", source))
	var condition string
	if !p.flag(field(target) == field(source), "override") {
		condition = not(exists(target)).text
	}
	if p.flag(false, "regex") {
		return when(condition, p.translateByRegex(source, target)...)
	}
	rule := newRule("lookup", "key", field(source), "target", field(target))
	if path := p.path(p.text("dictionary_path")); path != "" {
		rule.with("file", path)
		if strings.HasSuffix(path, ".csv") {
			rule.set("header", false)
		}
	} else {
		rule.set("table", p.c.valueOf(syntax.Value{Kind: syntax.Hash, Pairs: p.pairs("dictionary")}))
	}
	switch fallback := p.text("fallback"); {
	case !p.has("fallback") && field(target) == field(source): // in place, it counts as a match even without one
		return when(condition, append(rules(rule), when(exists(source).text, p.decorations()...)...)...)
	case !p.has("fallback"):
	case !isDynamic(fallback):
		rule.set("default", fallback)
	default:
		flag := p.c.scratch("found")
		return when(join("AND", query{text: condition}, exists(source)).text, slices.Concat(rules(rule.with("on_success", rules(setFlag(flag)))),
			when(not(test(flag, "*")).text, p.setText(target, fallback)), p.decorations())...)
	}
	return when(condition, p.decorated(rule)...)
}

func (p *plugin) translateByRegex(source, target string) []*table {
	if p.has("dictionary_path") {
		p.refuse("a `lookup` rule has no regular expressions; write the file's entries as the cases of a `switch`")
	}
	var cases []*table
	for _, pair := range p.pairs("dictionary") {
		expr, _ := re2(pair.Key) // the rule is checked later
		add := newRule("add", "fields", new(table).set(exactField(target), p.c.valueOf(pair.Value)))
		cases = append(cases, newCase(test(field(source), matching(expr)).text, append(rules(add), p.decorations()...)))
	}
	if p.has("fallback") {
		cases = append(cases, newCase(exists(source).text, append(rules(p.setText(target, p.text("fallback"))), p.decorations()...)))
	} else if decorations := p.decorations(); field(target) == field(source) && len(decorations) > 0 {
		cases = append(cases, newCase(exists(source).text, decorations))
	}
	return rules(newSwitch(cases...))
}

func (p *plugin) dns() (all []*table) {
	p.ignore("hit_cache_size failed_cache_size failed_cache_ttl max_retries")
	p.note("an event whose answer is slow goes on without it, tagged, so that the route never stalls")
	servers, replaces := p.texts("nameserver"), p.text("action") == "replace"
	if len(servers) > 1 {
		p.note("only the first name server is asked; leave out `server` to use those of the system")
	}
	for _, setting := range [][2]string{{"resolve", "forward"}, {"reverse", "reverse"}} {
		for _, reference := range p.texts(setting[0]) {
			rule := newRule("dns", "field", field(reference), "target", field(reference), "direction", setting[1],
				"timeout", seconds(p.text("timeout")), "cache_for", seconds(p.text("hit_cache_ttl")), "tag_on_failure", p.textsOr("tag_on_timeout", "_dnstimeout"))
			if len(servers) > 0 {
				rule.with("server", strings.Replace(servers[0], "localhost", "127.0.0.1", 1))
			}
			if !replaces {
				answer := p.c.scratch("answer")
				rule.with("target", answer, "on_success", rules(newRule("set", "field", field(reference), "expr", answer, "append", true)))
			}
			all = append(all, rule)
		}
	}
	if last := len(all) - 1; last >= 0 {
		p.decorated(all[last], all[last].tables("on_success")...)
	}
	return all
}

func seconds(text string) string {
	if text == "" {
		return ""
	}
	return text + "s"
}

func (p *plugin) cidr() []*table {
	var blocks []string
	for _, network := range p.texts("network") {
		if address, err := netip.ParseAddr(network); err == nil {
			network = netip.PrefixFrom(address, address.BitLen()).String()
		} else if _, err := netip.ParsePrefix(network); err != nil {
			p.refuse("%s is no constant block of addresses; write the `condition` by hand", network)
		}
		blocks = append(blocks, network)
	}
	var tests []query
	for _, address := range p.texts("address") {
		if onlyField(address) == "" {
			p.refuse("%s is not one field; write the `condition` by hand", address)
		}
		tests = append(tests, test(field(onlyField(address)), "("+strings.Join(blocks, " OR ")+")"))
	}
	if reference := p.text("address_field"); reference != "" {
		tests = append(tests, test(field(reference), "("+strings.Join(blocks, " OR ")+")"))
	}
	return when(cmp.Or(join("OR", tests...), never).text, p.decorations()...)
}

var (
	facilityLabels = strings.Split("kernel,user-level,mail,daemon,security/authorization,syslogd,line printer,network news,uucp,clock,"+
		"security/authorization,ftp,ntp,log audit,log alert,clock,local0,local1,local2,local3,local4,local5,local6,local7", ",")
	severityLabels = strings.Split("emergency,alert,critical,error,warning,notice,informational,debug", ",")
)

func (p *plugin) syslogPriority() []*table {
	priority := cmp.Or(p.text("syslog_pri_field_name"), p.named("syslog_pri", "[log][syslog][priority]"))

	return append(p.decodePriority(priority, [4]string{"syslog_facility_code", "syslog_facility", "syslog_severity_code", "syslog_severity"}, facilityLabels, severityLabels), p.decorations()...)
}

// decodePriority is given the names, without ECS, of the facility's code and label and then the severity's.
// The plugin's settings may replace the labels, or turn them off.
func (p *plugin) decodePriority(priority string, names [4]string, facilities, severities []string) (all []*table) {
	facilities, severities = p.textsOr("facility_labels", facilities...), p.textsOr("severity_labels", severities...)
	if !p.flag(true, "use_labels") {
		facilities, severities = nil, nil
	}
	if p.ecs {
		names = [4]string{"[log][syslog][facility][code]", "[log][syslog][facility][name]", "[log][syslog][severity][code]", "[log][syslog][severity][name]"}
	}
	const usual = 13 // user.notice
	number := fmt.Sprintf("int(%s ?? %d)", operand(priority), usual)
	for i, part := range []struct {
		expression string
		labels     []string
	}{{"int(" + number + " / 8)", facilities}, {number + " % 8", severities}} {
		labels := new(table)
		for code, label := range part.labels {
			labels.set(strconv.Itoa(code), label)
		}
		all = append(all, setExpression(names[2*i], part.expression))
		if len(part.labels) > 0 {
			all = append(all, newRule("lookup", "key", field(names[2*i]), "target", field(names[2*i+1]), "table", labels))
		}
	}
	return all
}
