package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/config"
)

func TestCheckNamesAHostThatIsBothTextAndObject(t *testing.T) {
	const parts = `
inputs.devices = { type = "syslog", address = "udp://127.0.0.1:5514" }
inputs.apps = { type = "gelf", address = "udp://127.0.0.1:12201" }
inputs.beats = { type = "lumberjack", address = "tcp://127.0.0.1:5044" }
inputs.hub = { type = "zeromq", mode = "client", address = "tcp://hub:5556" }
brokers.b = { frontend = "tcp://*:5555", backend = "tcp://*:5556" }
pipelines.ecs.rules = [{ type = "ecs" }]
pipelines.moved.rules = [{ type = "rename", from = "host", to = "device" }]
outputs.up = { type = "zeromq", address = "tcp://hub:5555" }
outputs.search = { type = "opensearch", address = "http://127.0.0.1:9200" }
outputs.same = { type = "opensearch", address = "http://127.0.0.1:9200" }
outputs.other = { type = "opensearch", address = "http://127.0.0.1:9200", index = "other" }
`
	const clash = "would get `host` as text from `devices` and as an object from "
	for routes, want := range map[string]string{
		"devices, beats => search":                    clash + "`beats`",
		"devices => search; beats => same":            clash + "`beats`",
		"devices => up; hub, beats => search":         clash + "`beats`",
		"devices => search; apps => ecs => search":    clash + "`apps`",
		"devices, apps, beats => ecs => search":       "",
		"devices, beats => up; hub => ecs => search":  "",
		"devices => moved => search; beats => search": "",
		"devices, apps => search; beats => other":     "",
	} {
		text := parts
		for i, path := range strings.Split(routes, "; ") {
			text += fmt.Sprintf("routes.r%d.path = %q\n", i, path)
		}
		file, err := config.Parse("t.toml", []byte(text), catalog.All)
		testkit.Must(t, err)
		_, notes, err := file.Check(config.Env{})
		testkit.Must(t, err)
		if got := fmt.Sprint(notes); !strings.Contains(got, want) || want == "" && strings.Contains(got, "would get") {
			t.Errorf("%s: got %s, want %q", routes, got, want)
		}
	}
}
