package graph

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/catalog"
)

func TestARuleMayNameItsStreamAsARouteDoes(t *testing.T) {
	g, err := Load(testkit.WriteFile(t, filepath.Join(t.TempDir(), "site.toml"), `inputs.i.type = "stdin"
		outputs.o.type = "stdout"
		pipelines.p.rules = { type = "route", stream = "stream:s" }
		routes = { a.path = "i => p => o", b.path = "stream:s => o" }`), catalog.All)
	testkit.Must(t, err)
	if !strings.Contains(g.Text(), "=> stream:s\n") {
		t.Error(g.Text())
	}
}

func FuzzAnyFileIsDrawnOrRefused(f *testing.F) {
	const route = "routes.r.path = 'i => p => f => o'\n"
	f.Add(route + "inputs.i = {}\npipelines.p = {}\nfilters.f = {}\noutputs.o = {}")
	f.Add(route + "inputs.i.address = [1, {}, '']\npipelines.p.rules = 3\nfilters.f.address = 'a:b@${X}:1/c'\noutputs.o.destinations = 'x'")
	f.Add(route + "inputs.i.address = '[::1]:1'\npipelines.p.rules_file = 1\nfilters.f = {}\noutputs.o.pipeline = 'x'\nnodes.n.routes = '${X}'")
	f.Fuzz(func(t *testing.T, topology string) {
		if strings.Contains(topology, "file:") || strings.Contains(topology, "rules_file") && strings.Contains(topology, "/") {
			t.Skip("it could name any file")
		}
		g, err := Load(testkit.WriteFile(t, filepath.Join(t.TempDir(), "site.toml"), topology), catalog.All)
		if err == nil && strings.ContainsAny(g.Text()+g.Mermaid()+g.DOT(), "\x1b\r\x00") {
			t.Error("a control character came through")
		}
	})
}
