package e2e

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestACSVHeaderRowIsNoEvent(t *testing.T) {
	const rows = "\uFEFFTime,User,Amount\r\n2026-03-04T09:10:11Z,ann,3\r\namount,time,user\r\n4,2026-03-04T09:10:12Z,user\r\n"
	const file = `type = "file", paths = "in.csv", follow = false`
	for _, input := range []string{`type = "stdin"`, file, file + `, multiline.start = '.'`} {
		s := newSite(t, `inputs.in = { parser = "sales", `+input+` }
			parsers.sales = { type = "csv", columns = ["@timestamp", "user", "amount"] }
			outputs.out = { type = "stdout", format = "template", template = "{user} {amount}" }
			routes.main.path = "in => out"`)
		testkit.WriteFile(t, s.path("in.csv"), rows)
		if o := s.call(rows, "run", "site.toml").want(t, 0); o.stdout != "ann 3\nuser 4\n" {
			t.Errorf("%s gave %q", input, o.stdout)
		}
		if strings.Contains(input, "stdin") {
			s.call("time;amount;user\n", "run", "site.toml").want(t, 0, "another separator")
		}
	}
}

func TestACSVFileKeepsItsOrderOfColumnsThroughARestart(t *testing.T) {
	for _, end := range []string{"\n", "\r"} {
		const rest = `parsers.sales = { type = "csv", columns = ["user", "amount"] }
			outputs.out = { type = "stdout", format = "template", template = "{user} {amount}" }
			routes.main.path = "in => out"`
		s, rows := newSite(t, `inputs.in = { parser = "sales", type = "file", paths = "in.csv", follow = false }`+"\n"+rest), "amount,user"+end
		for _, user := range []string{"ann", "bob"} {
			rows += "3," + user + end
			testkit.WriteFile(t, s.path("in.csv"), rows)
			if o := s.call("", "run", "site.toml").want(t, 0); o.stdout != user+" 3\n" {
				t.Errorf("%q gave %q", rows, o.stdout)
			}
		}
		s = newSite(t, `inputs.in = { parser = "sales", type = "stdin" }`+"\n"+rest)
		if o := s.call(rows, "run", "site.toml").want(t, 0); o.stdout != "ann 3\nbob 3\n" {
			t.Errorf("%q on stdin gave %q", rows, o.stdout)
		}
	}
}
