package e2e

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/klauspost/compress/zstd"

	"github.com/skidway/skidway/component/testkit"
)

func wantRows(t *testing.T, o outcome, rows map[string]string) {
	t.Helper()
	for label, value := range rows {
		if !regexp.MustCompile(`(?m)^ +` + label + ` +` + value + `$`).MatchString(o.stderr) {
			t.Errorf("no row %q with %s in:\n%s", label, value, o.stderr)
		}
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	o := newSite(t, "").call("", "demo").want(t, 0, "Killed broker a", "Nothing was lost.")
	wantRows(t, o, map[string]string{"lines sent": "20,000", "arrived": "20,000", "lost": "0"})
}

func TestDemoOnARealLog(t *testing.T) {
	t.Parallel()
	o := newSite(t, "").call("", "demo", testkit.Sample(t, "apache_combined.log")).want(t, 0)
	wantRows(t, o, map[string]string{"arrived": "10,000", "parsed": "9,999", "kept as text and tagged": "1", "lost": "0"})
}

func TestDemoOnAnUntidyLog(t *testing.T) {
	s := newSite(t, "")
	log := testkit.WriteFile(t, s.path("untidy.log"), "\uFEFFsame\r\n\r\nsame\r\n{\"demo_id\":1}\n\nno newline")
	wantRows(t, s.call("", "demo", log).want(t, 0), map[string]string{"lines sent": "4", "arrived": "4"})
	log = testkit.WriteFile(t, s.path("cr.log"), "one\rtwo\r\rthree\r")
	wantRows(t, s.call("", "demo", log).want(t, 0), map[string]string{"lines sent": "3", "arrived": "3"})
	s.call("", "demo", "missing.log").want(t, 2, "missing.log: no such file")
}

func TestPackedAndWideInputIsReadAsText(t *testing.T) {
	const line = "user=é password=hunter2\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line)
	testkit.Must(t, err)
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, err = io.WriteString(w, wide)
	testkit.Must(t, errors.Join(err, w.Close()))
	s := newSite(t, strings.Replace(pipe, "=>", "=> scrub =>", 1)+"\n"+scrub)
	for _, input := range []string{line, wide, packed.String()} {
		s.call(input, "run", "site.toml").want(t, 0, `{"message":"user=é password=[REDACTED]",`)
		s.call(input, "try", "site.toml", "scrub").want(t, 0, `{"message":"user=é password=[REDACTED]",`)
	}
	s.call(packed.String()[:packed.Len()-4], "run", "site.toml").want(t, 1, "reading standard input: unexpected EOF")
	s.call("", "demo", testkit.WriteFile(t, s.path("log.gz"), packed.String())).want(t, 0, "user=é")
	s.call("", "demo", testkit.WriteFile(t, s.path("cut.gz"), packed.String()[:packed.Len()-4])).want(t, 1, "cut.gz to its end: unexpected EOF")
}

const pipe = `inputs.in = { type = "stdin", parser = "json" }
	outputs.out.type = "stdout"
	routes.main.path = "in => out"`

func TestFiniteRunDeliversAllAndExits(t *testing.T) {
	s := newSite(t, pipe)
	var in strings.Builder
	for i := range 50000 {
		fmt.Fprintf(&in, `{"n":%d,"@timestamp":"2026-03-04T09:10:11Z","@source":"s"}`+"\n", i)
	}
	if o := s.call(in.String(), "run", "site.toml").want(t, 0); o.stdout != in.String() {
		t.Errorf("stdout has %d bytes of %d", len(o.stdout), in.Len())
	}
	if o := s.call("", "run", "site.toml").want(t, 0); o.stdout != "" {
		t.Errorf("a second run repeated %.100s", o.stdout)
	}
	if info, err := os.Stat(s.path("site.data")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the data directory: %v, %v", info, err)
	}
}

func TestCompressedStandardInputIsReadAsItsText(t *testing.T) {
	t.Parallel()
	const line = `{"n":1,"@timestamp":"2026-03-04T09:10:11Z","@source":"s"}` + "\n"
	encoder, err := zstd.NewWriter(nil)
	testkit.Must(t, err)
	if o := newSite(t, pipe).call(string(encoder.EncodeAll([]byte(line), nil)), "run", "site.toml").want(t, 0); o.stdout != line {
		t.Errorf("got %q", o.stdout)
	}
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	s := newSite(t, strings.Replace(pipe, "parser", "parsr", 1))
	for _, command := range []string{"check", "run"} {
		s.call("", command, "site.toml").want(t, 2, "site.toml:1: unknown key `parsr`; did you mean `parser`?")
		s.call("", command, "missing.toml").want(t, 2, "missing.toml")
		s.call("", command).want(t, 2, "Usage: skidway "+command+" FILE")
	}
	s.call("", "runn").want(t, 2, "Did you mean this?")
	s.call("", "run", "site.toml", "--nod", "x").want(t, 2, "unknown flag")

	s = newSite(t, strings.Replace(pipe, `"stdin"`, `"tcp", address = "`+testkit.FreeAddress(t)+`"`, 1))
	awaitRunning(t, s.start())
	s.call("", "run", "site.toml").want(t, 1, "give each process its own --data-dir")
	s.call("", "run", "site.toml", "--data-dir", "other").want(t, 1, "address already in use")
}

func TestEveryReadyTopologyPassesCheckAndItsTests(t *testing.T) {
	paths, err := filepath.Glob(testkit.Root("topologies", "*.toml"))
	if err != nil || len(paths) == 0 {
		t.Fatal(paths, err)
	}
	s := newSite(t, "")
	for _, path := range paths {
		if o := s.call("", "check", path).want(t, 0, "is valid"); strings.Contains(o.stderr, "note:") {
			t.Errorf("%s", o.stderr)
		}
		if text, _ := os.ReadFile(path); strings.Contains(string(text), "[[tests]]") {
			s.call("", "test", path).want(t, 0, " 0 failed")
		}
	}
}

const scrub = `[[pipelines.scrub.rules]]
	name = "noise"
	type = "filter"
	condition = "level:debug"
	[[pipelines.scrub.rules]]
	type = "redact"
	fields = "password"
	`

func TestTry(t *testing.T) {
	s := newSite(t, scrub)
	const lines = "{\"level\":\"debug\"}\r\nuser=ann password=hunter2"
	o := s.call(lines, "try", "site.toml", "scrub", "--explain").want(t, 0, "noise (filter): ")
	if strings.Count(o.stdout, "\n") != 1 || !strings.HasPrefix(o.stdout, `{"message":"user=ann password=[REDACTED]"`) {
		t.Errorf("stdout is %s", o.stdout)
	}
	s.call("user=ann password=hunter2", "try", "site.toml", "scrub", "--parser", "logfmt").want(t, 0, `{"user":"ann","password":"[REDACTED]"`)
	s.call("one\rtwo\r", "try", "site.toml", "scrub").want(t, 0, `{"message":"one",`, `{"message":"two",`)
	s.call("", "try", "site.toml", "scrub", "--node", "far").want(t, 2, "has no node `far`")
	s.call("", "test", "site.toml", "--node", "far").want(t, 2, "has no node `far`")
	s.call("", "try", "site.toml", "scrb").want(t, 2, "did you mean `scrub`?")
	s.call("", "try", "site.toml", "scrub", "--parser", "jsn").want(t, 2, "did you mean `json`?")
}

func TestFailingTestShowsADiff(t *testing.T) {
	newSite(t, scrub+`[[tests]]
		name = "drops noise"
		pipeline = "scrub"
		input = { level = "debug" }
		expect = []
		[[tests]]
		name = "wrong"
		pipeline = "scrub"
		input = '{"status":200,"token":"abc123","user":{"id":7}}'
		expect = { status = 500, user = { id = 7 }, path = "/" }
		absent = ["abc123", "user.id", "tok"]`).call("", "test", "site.toml").want(t, 1,
		"ok    drops noise\nFAIL  wrong (site.toml:13)\n", `
        - status: 500
        + status: 200
        - path: "/"
        + path: (absent)
        "abc123" should be absent, but is in token
        the field user.id should be absent
1 passed, 1 failed`)
}

func TestTryEndsWithWhatRulesHaveHeldBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, `pipelines.counted.rules = [
  { type = "aggregate", by = "message", window = "1h", fields = { n = "count" } },
  { type = "aggregate", by = "n", window = "1h", fields = { groups = "count" } },
]`)
	s.call("a\na\nb\nb\n", "try", "site.toml", "counted").want(t, 0, `"n":2,"groups":2`)
}
