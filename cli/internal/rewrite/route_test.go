package rewrite

import (
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
)

func TestAPipelineIsAddedToARouteHoweverThatIsWritten(t *testing.T) {
	value, err := option.ParseJSON("", []byte(`{"type":"ecs"}`))
	testkit.Must(t, err)
	const block = "\n[[pipelines.new.rules]]\ntype = \"ecs\"\n"
	for before, want := range map[string]string{
		"[routes.r]\npath = \"a => b\" # kept\n":                           "[routes.r]\npath = \"a => new => b\" # kept\n" + block,
		"routes.r.path = 'a => p => ${B}'\npipelines.p.rules = []\n":       "routes.r.path = \"a => p => new => ${B}\"\npipelines.p.rules = []\n" + block,
		"[routes]\r\nr = { path = \"a => b, c\", priority = 1 }":           "[routes]\r\nr = { path = \"a => new => b, c\", priority = 1 }\r\n\r\n[[pipelines.new.rules]]\r\ntype = \"ecs\"",
		"pipelines = { p = {} }\nroutes = { r = { path = \"a => b\" } }\n": "pipelines = { p = {}, new = { rules = [{ type = \"ecs\" }] } }\nroutes = { r = { path = \"a => new => b\" } }\n",
		"routes.r.path = \"${PATH}\"\n":                                    "",
		"routes.other.path = \"a => b\"\n":                                 "",
	} {
		got, err := AddPipeline([]byte(before), "r", "new", []Item{{New, value}})
		if string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q became %q, %v", before, got, err)
		}
	}
}
