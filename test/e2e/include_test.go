package e2e

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestIncludedFilesAreWatchedAndAReloadWhoseTestsFailIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, `include = ["conf.d/*.toml", "*.toml"]
outputs.out.type = "stdout"
routes.main.path = "a => tidy => out"`)
	const first = `inputs.a = { type = "file", paths = "a.log" }
pipelines.tidy.rules = [{ type = "add", fields = { v = 1 } }]
tests = [{ name = "adds v", pipeline = "tidy", input = "x", expect = { v = 1 } }]`
	part := testkit.WriteFile(t, s.path("conf.d", "a.toml"), first)
	testkit.WriteFile(t, s.path("conf.d", ".#a.toml"), "an editor's")
	testkit.WriteFile(t, s.path("conf.d", "a.log"), "from a\n")
	node := s.start()
	arrives := func(text string) {
		testkit.Eventually(t, text, func() bool { return strings.Contains(node.Stdout.String(), text) })
	}
	arrives("from a")

	testkit.WriteFile(t, s.path("conf.d", "b.log"), "from b\n")
	testkit.WriteFile(t, s.path("conf.d", "b.toml"), "\ninputs.b = {")
	awaitLog(t, node, "b.toml:2: not valid TOML")
	testkit.WriteFile(t, s.path("conf.d", "b.toml"), "inputs.b = { type = 'file', paths = 'b.log' }\nroutes.b.path = 'b => tidy => out'")
	arrives("from b")

	testkit.WriteFile(t, part, strings.Replace(first, "v = 1", "v = 2", 1))
	awaitLog(t, node, `a.toml:3: the test "adds v" fails`)

	testkit.WriteFile(t, s.path("conf.d", "c.toml"), "watch = false\n[inputs.b]\ntype = 'stdin'")
	s.call("", "check", "site.toml").want(t, 2, "c.toml:1: an included file has only sections", "c.toml:2: [inputs.b] is also at ", "b.toml:1;")
}
