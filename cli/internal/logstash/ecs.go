package logstash

import (
	"cmp"
)

// These are names that only Logstash itself gives, with ECS and without it, or
// settings that only one of its generations has.
var (
	signOfECS = lazyRegexp(`\[source\]\[address\]|\[event\]\[original\]|\[log\]\[file\]\[path\]|\[user_agent\]\[original\]|` +
		`\[log\]\[syslog\]|\[@metadata\]\[input\]|\[geo\]\[|\bdata_stream\w*\s*=>|\bssl_enabled\s*=>|geoip\s*\{\s*source\s*=>\s*["'][^"']*\[ip\]["']\s*\}`)
	signOfLegacy = lazyRegexp(`source\s*=>\s*["']\[?clientip\]?["']|\[geoip\]\[(?:longitude|latitude|country_code2)\]|\[os_(?:name|major)\]|` +
		`\b(?:document_type|index_type|embedded|protocol)\s*=>|\bsyslog_(?:severity|facility)|%\{host\}`)
)

// settleECS decides whether the source ran with ECS's names.
func (c *converter) settleECS() {
	s := c.source
	if chosen := cmp.Or(c.ECS, s.settings["pipeline.ecs_compatibility"]); chosen != "" {
		c.ecs = chosen != "disabled"
		return
	}
	c.ecs = signOfECS().MatchString(s.text) && !signOfLegacy().MatchString(s.text)
	if c.ecs {
		c.note(s.Position, "fields get the names of Logstash 8, which the configuration seems to use; if it ran without ECS, pass --ecs disabled")
	} else {
		c.note(s.Position, "fields get the names of Logstash 7, such as clientip; if the configuration ran with ECS, as is the default from 8 on, pass --ecs v8")
	}
}

// named returns the one of two names that the plugin gives.
func (p *plugin) named(legacy, ecs string) string {
	if p.ecs {
		return ecs
	}
	return legacy
}
