package e2e

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/internal/testkit"
)

func TestACSVHeaderRowIsNoEvent(t *testing.T) {
	const rows = "\uFEFFTime,User,Amount\r\n2026-03-04T09:10:11Z,ann,3\r\ntime,user,amount\r\n2026-03-04T09:10:12Z,user,4\r\n"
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
			s.call("time,amount,user\n", "run", "site.toml").want(t, 0, "columns in another order")
		}
	}
}
