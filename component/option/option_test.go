package option

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

type sample struct {
	Address []string      `key:"address" required:"true" help:"Where to send."`
	Framing string        `key:"framing" default:"line" oneof:"line,octet"`
	Wait    time.Duration `key:"wait" default:"1d12h"`
	Workers int           `key:"workers" default:"2" min:"1"`
	Path    Path          `key:"path"`
	Fields  Constants     `key:"fields"`
	Journal struct {
		MaxSize Size `key:"max_size" default:"5GiB" min:"4MiB"`
	} `key:"journal"`
	Peers []struct {
		Weight int `key:"weight" default:"1"`
	} `key:"peers"`
}

func decode(t *testing.T, file, text string) (s sample, problems string) {
	t.Helper()
	root, err := ParseTOML(file, []byte(text))
	if err == nil {
		root, _, err = root.Expand()
		if err == nil {
			err = Decode(root, &s)
		}
	}
	for _, p := range Problems(err) {
		problems += p.Error() + "\n"
	}
	return s, problems
}

func TestDecodeAppliesDefaultsAndConversions(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "token"), []byte("s3cret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("WORKERS", "7")
	s, problems := decode(t, filepath.Join(dir, "t.toml"), "\uFEFF"+strings.ReplaceAll(`
address = "${UNSET_HERE:-a}/${file:token}/$${b}"
workers = "${WORKERS}"
path = "logs/x"
fields = { z = 1_000, a = { y = [1.5, "é"], x = true } }
[[peers]]
[[peers]]
weight = 0x10`, "\n", "\r\n"))
	if problems != "" {
		t.Fatal(problems)
	}
	got := []any{s.Address, s.Framing, s.Wait, s.Workers, s.Path, s.Journal.MaxSize, s.Peers[0].Weight, s.Peers[1].Weight, string(s.Fields[0].Data), string(s.Fields[1].Data)}
	want := []any{[]string{"a/s3cret/${b}"}, "line", 36 * time.Hour, 7, Path(dir + "/logs/x"), Size(5 << 30), 1, 16, "1000", `{"y":[1.5,"é"],"x":true}`}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEveryProblemHasItsLineAndRemedy(t *testing.T) {
	t.Setenv("TOKEN", "s3cret")
	_, got := decode(t, "t.toml", `adress = "x"
framing = "lines"
wait = 30
workers = "${TOKEN}"
peers = [
  { weight = 1 },
  { wieght = 1 },
]
[journal]
max_size = "1KiB"`)
	want := "t.toml:1: unknown key `adress`; did you mean `address`?\n" +
		"t.toml:2: `framing` cannot be \"lines\"; did you mean `line`?\n" +
		"t.toml:3: `wait` must be a duration such as \"500ms\", \"30s\", \"12h\" or \"7d\", not 30\n" +
		"t.toml:4: `workers` must be a whole number, not the value of \"${TOKEN}\"\n" +
		"t.toml:7: unknown key `wieght`; did you mean `weight`?\n" +
		"t.toml:10: `max_size` must be at least 4MiB\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	for text, want := range map[string]string{
		"":                                  "t.toml:1: `address` is missing. Where to send.",
		"\n\na = ":                          "t.toml:3: not valid TOML",
		"\na =\u00a01":                      "t.toml:2: not valid TOML: column 4 has the invisible character U+00A0",
		"a\u00a0= 1":                        "t.toml:1: not valid TOML: column 2 has the invisible character U+00A0",
		"a = “x”":                           "t.toml:1: not valid TOML: “ is a typographic quote",
		"é = 1":                             "t.toml:1: not valid TOML: é can stand only between quotes",
		"a = 1\na = 2":                      "t.toml:2: not valid TOML",
		"\naddress = '${UNSET_HERE}'":       "t.toml:2: variable UNSET_HERE is not set",
		"\xff\xfea\x00":                     "t.toml:1: the file is not UTF-8",
		"address = '${A'":                   "t.toml:1: `${` has no closing `}`",
		"address = 'a'\njournal = [1]":      "t.toml:2: `journal` must be a table, not a list",
		"address = 'a'\nworkers = {}":       "t.toml:2: `workers` must be a whole number, not a table",
		"address = 'a'\nframing = ['line']": "t.toml:2: `framing` must be a string",
		"a = " + strings.Repeat("[", 200) + strings.Repeat("]", 200): "t.toml:1: nested more than",
	} {
		if _, got := decode(t, "t.toml", text); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestJSONKeepsOrderAndLines(t *testing.T) {
	root, err := ParseJSON("r.json", []byte("\uFEFF[\r\n{\"z\": 1.0,\r\n \"a\": [true], \"n\": null}]"))
	if err != nil {
		t.Fatal(err)
	}
	if got := string(root.AppendJSON(nil)); got != `[{"z":1.0,"a":[true]}]` || root.Items[0].Get("a").Line != 3 {
		t.Errorf("got %s, line %d", got, root.Items[0].Get("a").Line)
	}
	for _, bad := range []string{"", "{", "{} {}", "{1:2}", `{"a":1,"a":2}`, strings.Repeat("[", 200)} {
		if _, err := ParseJSON("r.json", []byte(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("address = ['a']\n[[peers]]\nweight = 1\n[journal]\nmax_size = '1GB'")
	f.Add(`{"address":"a","fields":{"a":[1]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string, []byte) (*Node, error){ParseTOML, ParseJSON} {
			root, err := parse("f", []byte(text))
			if err == nil {
				err = Decode(root, new(sample))
			}
			for _, p := range Problems(err) {
				if p.Line < 1 {
					t.Errorf("no line for %q", p.Text)
				}
			}
		}
	})
}

func TestLineEndsAreNoPartOfAString(t *testing.T) {
	root, err := ParseTOML("f", []byte("a = '''\r\none\r\ntwo'''\r\nb = \"\\r\\n\""))
	if err != nil || root.Get("a").Text != "one\ntwo" || root.Get("b").Text != "\r\n" || root.Get("b").Line != 4 {
		t.Errorf("%+v: %v", root, err)
	}
}

func TestDaysComeFirstInADuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "1d12h30m": 2190 * time.Minute, "90m": 90 * time.Minute} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"12h1d", "30m1d", "1d1d", "d", "-1d", "1d-1h", "999999d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%s was read as %v", text, got)
		}
	}
}

func TestASecretIsNotPrinted(t *testing.T) {
	secret := Secret("s3cret")
	if got := fmt.Sprintf("%v %+v %#v %q %s", secret, struct{ Token Secret }{secret}, secret, secret, []Secret{secret}); strings.Contains(got, "s3cret") {
		t.Errorf("got %s", got)
	}
}
