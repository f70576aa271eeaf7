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

func TestARoutesVariableMattersOnlyToItsNode(t *testing.T) {
	const text = ends + `routes = { a.path = "in => out", b.path = "in => ${NO_SUCH_VARIABLE}" }
		nodes = { a.routes = "a", b.routes = "b" }`
	for node, fails := range map[string]bool{"a": false, "b": true, "": true} {
		if plan, got := check(text, node); (plan == nil) != fails || strings.Contains(got, "NO_SUCH_VARIABLE is not set") != fails {
			t.Errorf("node %q: %s", node, got)
		}
	}
}

func TestATildeIsNotTakenForADirectory(t *testing.T) {
	_, got := check(`data_dir = "~/data"
		inputs.in = { type = "file", paths = "~/a.log" }
		outputs.out = { type = "file", path = "~/b.log" }
		routes.r.path = "in => out"`, "")
	if strings.Count(got, "write ${HOME}") != 3 {
		t.Error(got)
	}
}

func TestAnOutputMayNotSendToItsOwnInput(t *testing.T) {
	for addresses, loops := range map[[2]string]bool{
		{"tcp://*:514", "tcp://localhost:514"}: true, {"127.0.0.1:514", "127.0.0.1:514"}: true, {"unix://s", "unix://s"}: true,
		{"udp://*:514", "tcp://localhost:514"}: false, {"tcp://*:514", "tcp://siem:514"}: false, {"tcp://10.0.0.1:514", "tcp://localhost:514"}: false,
	} {
		plan, got := check("routes.r.path = 'in => out'\ninputs.in = { type = 'syslog', address = '"+addresses[0]+"' }\n"+
			"outputs.out = { type = 'syslog', address = '"+addresses[1]+"' }", "")
		if (plan == nil) != loops || strings.Contains(got, "circle for ever") != loops {
			t.Errorf("%v: %s", addresses, got)
		}
	}
}
