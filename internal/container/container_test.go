package container

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
)

func parse(line string) (string, bool) {
	b := event.NewBatch()
	ok := Parser{}.Parse(b.Add(event.ID{}), b.PutString(line))
	return testkit.JSON(b)[0], ok
}

var lines = map[string]string{
	`{"log":"a \"b\"\r\n","stream":"stderr","time":"2019-04-01T17:58:33.5Z","attrs":{"k":"v"}}`: `{"message":"a \"b\"","@timestamp":"2019-04-01T17:58:33.5Z","stream":"stderr","attrs":{"k":"v"}}`,

	`{"log":"part"}`: `{"message":"part"}`,
	`2026-03-04T09:10:11.25+02:00 stdout F  two words`: `{"message":" two words","@timestamp":"2026-03-04T07:10:11.25Z","stream":"stdout"}`,
	`2026-03-04T09:10:11Z stderr P:x`:                  `{"message":"","@timestamp":"2026-03-04T09:10:11Z","stream":"stderr"}`,
	`{"log":"mine\n","level":"info"}`:                  `{}`,
	`{"log":"a\n","time":""}`:                          `{}`,
	`{"stream":"stdout"}`:                              `{}`,
	`yesterday stdout F text`:                          `{}`,
	` stdout F text`:                                   `{}`,
	`2026-03-04T09:10:11Z INFO F text`:                 `{}`,
	``:                                                 `{}`,
}

func TestParse(t *testing.T) {
	for line, want := range lines {
		if got, ok := parse(line); got != want || ok != (want != "{}") {
			t.Errorf("%s gave %s, %v; want %s", line, got, ok, want)
		}
	}
}

func TestUnwrapTellsPartialLinesAndAllocatesNothing(t *testing.T) {
	var u Unwrapper
	for text, partial := range map[string]bool{
		`{"log":"a"}`: true, `{"log":"a\n"}`: false,
		`2026-03-04T09:10:11Z stdout P a`: true, `2026-03-04T09:10:11Z stdout F a`: false,
	} {
		raw := []byte(text)
		allocations := testing.AllocsPerRun(2000, func() {
			if line, ok := u.Unwrap(raw); !ok || line.Partial != partial || string(line.Text) != "a" {
				t.Fatalf("%s gave %+v, %v", text, line, ok)
			}
		})
		if allocations > 0 {
			t.Errorf("%s took %v allocations", text, allocations)
		}
	}
}

func TestOriginOf(t *testing.T) {
	id := strings.Repeat("0a", 32)
	for path, want := range map[string]string{
		"/var/log/pods/shop_web-7d_1f2e-33/app/0.log.20260304-091011": `{"namespace":"shop","pod":"web-7d","container":"app"}`,
		"/var/log/containers/web-7d_shop_side-car-" + id + ".log":     `{"pod":"web-7d","namespace":"shop","container":"side-car"}`,
		"/var/lib/docker/containers/" + id + "/" + id + "-json.log.1": `{"container":"` + id + `"}`,
		"/var/log/app.log": `{}`,
	} {
		b := event.NewBatch()
		OriginOf(path).AddTo(b.Add(event.ID{}))
		if got := testkit.JSON(b)[0]; got != want {
			t.Errorf("%s gave %s, want %s", path, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for line := range lines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if got, ok := parse(line); ok == (got == "{}") {
			t.Errorf("%q gave %s, %v", line, got, ok)
		}
	})
}
