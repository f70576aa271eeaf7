package broker_test

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/broker"
	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

func TestEachMistakeInTheSettingsIsOneProblem(t *testing.T) {
	const (
		plain  = "frontend = 'tcp://127.0.0.1:1'\nbackend = 'tcp://127.0.0.1:2'\n"
		secure = "frontend = 'tls://127.0.0.1:1'\nbackend = 'tls://127.0.0.1:2'\n"
		fleet  = "topology = 'fleet'\n"
		files  = "ca = 'ca.pem', cert = 'cert.pem', key = 'key.pem'"
	)
	client := curve.NewPair().Public
	keys := func(secret string) string {
		return "curve = { secret_key = '" + secret + "', allow = { frontend = ['" + client + "'], backend = ['" + client + "'] } }"
	}
	for _, c := range []struct{ settings, want string }{
		{secure, "needs `cert` and `key`"},
		{plain + keys("short"), "must be a key of 40 characters"},
		{plain + "allow = { backend = ['indexer'] }", "the backend has no TLS"},
		{plain + "state_file = 'members'", "only for a fleet broker"},
		{plain + "fleet = { address = 'unix:///run/fleet', allow = ['purg'] }", "did you mean `purge`"},
		{fleet + secure + "tls = { cert = 'cert.pem', key = 'key.pem' }", "knows each peer by its certificate"},
		{fleet + secure + "tls = { " + files + ", allow = ['node'] }", "would let each of those nodes operate"},
		{fleet + secure + "tls = { " + files + " }\n" + keys(curve.NewPair().Secret), "does not work with a fleet broker"},
		{fleet + "frontend = 'unix:///run/front'\nbackend = 'unix://@back'", "abstract socket"},
	} {
		table, err := option.ParseTOML("test.toml", []byte(c.settings))
		testkit.Must(t, err)
		var options broker.Options
		testkit.Must(t, option.Decode(table, &options))
		_, err = broker.New(&options, observe.Discard())
		if problems := option.Problems(table.Locate(err)); len(problems) != 1 || !strings.Contains(problems[0].Text, c.want) {
			t.Errorf("%s\ngot %v, want %q", c.settings, problems, c.want)
		}
	}
}
