package filter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/filter"
)

func TestRulesAreCheckedAgainstTheRedactRulesAhead(t *testing.T) {
	const (
		hashes, sums = `type="fingerprint", fields="pin"`, `type="aggregate", fields={total="sum(pin)"}`
		hidesPin     = `type="redact", fields="pin"`
		unsafe       = "give the rule a `key`"
		useless      = "needs the number in `pin`"
		fine         = "<nil>"
	)
	for _, c := range []struct{ name, own, later, output, want string }{
		{"a hash above a redact rule", rules(hashes, hidesPin), "", "", unsafe},
		{"a hash below one", rules(hidesPin, hashes), "", "", fine},
		{"a hash with a key", rules(hashes+`, key="k"`, hidesPin), "", "", fine},
		{"a hash of another field", rules(hashes, `type="redact", fields="ssn"`), "", "", fine},
		{"a field hidden under a new name", rules(hashes, `type="rename", from="pin", to="ssn"`), rules(`type="redact", fields="ssn"`), "", unsafe},
		{"a field that an output searches", rules(hashes), "", rules(`type="redact", detect="card"`), unsafe},
		{"a sum of what a later pipeline hides", rules(sums), rules(hidesPin), "", useless},
		{"a sum of what only an output hides", rules(sums), "", rules(hidesPin), fine},
	} {
		p := compile(t, c.own)
		err := p.CheckAhead([]*filter.Pipeline{compile(t, c.later)}, []*filter.Pipeline{compile(t, c.output)})
		if !strings.Contains(fmt.Sprint(err), c.want) || err != nil && !p.NeedsCheckAhead() {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
	}
}
