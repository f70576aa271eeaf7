package config_test

import (
	"strings"
	"testing"
)

func TestProblemsQuoteNoVariablesValue(t *testing.T) {
	t.Setenv("SECRET", `(hunter2"`)
	const rule = ends + "routes.r.path = 'in => p => out'\n[[pipelines.p.rules]]\n"
	for _, text := range []string{
		rule + "type = 'redact'\npatterns = ['a', 'key=${SECRET}']",
		rule + "type = 'filter'\ncondition = 'a:~${SECRET}'",
		rule + "type = 'parse'\nregex = '${SECRET}'",
		rule + "type = 'set'\nfield = 'a'\nexpr = '${SECRET}'",
		rule + "type = 'lookup'\nkey = 'a'\nfile = '${SECRET}'",
		rule + "type = '${SECRET}'",
		ends + "routes.r.path = 'in => ${SECRET}'",
		ends + "routes.r.path = 'in => out'\noutputs.out.format = '${SECRET}'",
		ends + "routes.r.path = 'in => out'\ninputs.in.parser = '${SECRET}'",
	} {
		if plan, got := check(text, ""); plan != nil || strings.Contains(got, "hunter2") {
			t.Errorf("%s\ngave %s", text, got)
		}
	}
}
