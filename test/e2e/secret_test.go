package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/journal"
)

// The filter stands before the redact rule, and babbles the event back when it
// is marked. Outputs: a file, a stream's file, one that is down and one that
// refuses large events.
const leakTopology = `
[inputs.in]
type = "stdin"
parser = "json"
store_full_message = true

[filters.babbler]
address = %[1]q
command = [%[2]q, "babbler.py"]
attempts = 1

[pipelines.scrub]
rules = [
  { type = "route", stream = "copies", condition = "copied" },
  { type = "redact", fields = ["password", "api_key"] },
]

[outputs]
file = { type = "file", path = "out.jsonl", journal.retain = "1h" }
copies = { type = "file", path = "copies.jsonl", format = "full_message" }
down = { type = "tcp", address = %[3]q }
small = { type = "udp", address = %[3]q }

[routes]
main.path = "in => babbler => scrub => file, down, small"
copies.path = "stream:copies => copies"
`

const babbler = `import os, zmq
s = zmq.Context().socket(zmq.REP)
s.bind(os.environ["SKIDWAY_FILTER_ADDRESS"])
while True:
    e = s.recv()
    s.send(b"not JSON: " + e if b"babble" in e else e)
`

// plant returns a line that holds the secret, which is digits, in some way.
func plant(r *rand.Rand, secret string) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	key := pick("password", "Password", "API_KEY", `pass\u0077ord`)
	name := strings.ReplaceAll(key, `\u0077`, "w")
	var escaped string
	for _, c := range secret {
		escaped += fmt.Sprintf(`\u%04x`, c)
	}
	quoted := func(text string) string { q, _ := json.Marshal(text); return string(q) }
	member := fmt.Sprintf(`"%s":%s`, key, pick(secret, quoted(secret), `"`+escaped+`"`, `["`+secret+`"]`, `{"v":`+secret+`}`))
	for range r.IntN(3) {
		member = fmt.Sprintf(pick(`"a":{%s}`, `"list":[1,{%s}]`, `"a": [[ { %s } ]]`), member)
	}
	inText := fmt.Sprintf(pick(`%s=%s`, `%s: %s`, `{"%s":"%s"}`, `GET /?%s=%s&x=1`), name, secret)
	member = pick(member, member+`,"message":"tried `+secret+` again"`, `"message":`+quoted(inText), `"inner":`+quoted(quoted(inText)))
	extra := pick(`"n":1`, `"n":1`, `"n":1`, `"note":"copied"`, `"note":"copied"`, `"note":"babble"`, `"pad":"`+strings.Repeat("x", 40000)+`"`)
	line := "{" + extra + "," + member + "}"
	return pick(line, line, line, line[:len(line)-1], "not JSON "+inText)
}

func TestPlantedSecretIsFoundNowhere(t *testing.T) {
	t.Parallel()
	sink := testkit.FreeAddress(t)
	datagrams, err := net.ListenPacket("udp", sink)
	testkit.Must(t, err)
	defer datagrams.Close()
	s := newSite(t, fmt.Sprintf(leakTopology, "tcp://"+testkit.FreeAddress(t), needPython(t), sink))
	testkit.WriteFile(t, s.path("babbler.py"), babbler)

	// Every secret has the same six digits in it, so that one search finds any.
	const mark, count = "975318", 1500
	r := rand.New(rand.NewPCG(5, 6))
	var lines strings.Builder
	for range count {
		fmt.Fprintln(&lines, plant(r, fmt.Sprint(1+r.IntN(9), mark, r.IntN(1000))))
	}
	cmd := s.command("run", "site.toml")
	cmd.Stdin = strings.NewReader(lines.String())
	node := testkit.StartCmd(t, cmd)
	awaitRunning(t, node)
	var babbled int
	testkit.Eventually(t, "every event to be settled", func() bool {
		babbled = strings.Count(s.call("", "journal", "search", "site.toml", "babbler", "--dead").stdout, "\n")
		file, small := s.outputStatus("file").Journal, s.outputStatus("small").Journal
		return int(file.Delivered)+babbled == count && small.Delivered == file.Delivered
	})
	node.Stop(t)

	places := map[string][]byte{"the log": []byte(node.Stderr.String())}
	for _, name := range []string{"out.jsonl", "copies.jsonl"} {
		places[name], err = os.ReadFile(s.path(name))
		testkit.Must(t, err)
	}
	for _, dir := range []string{"stream_output/file", "stream_output/down", "dead_letters/babbler", "dead_letters/small"} {
		places[dir] = everyByteOf(t, s.path("site.data", dir))
	}
	var escapedMark string
	for _, c := range mark {
		escapedMark += fmt.Sprintf(`u%04x`, c)
	}
	for name, content := range places {
		if name != "the log" && !bytes.Contains(content, []byte("REDACTED")) {
			t.Errorf("the test put nothing in %s", name)
		}
		content = timePattern.ReplaceAll(bytes.ReplaceAll(content, []byte(`\`), nil), nil)
		for _, form := range []string{mark, escapedMark} {
			if at := bytes.Index(content, []byte(form)); at >= 0 {
				t.Errorf("a secret is in %s: %q", name, content[max(0, at-150):min(len(content), at+60)])
			}
		}
	}
}

// An arrival time could hold the mark by chance.
var timePattern = regexp.MustCompile(`:\d\d\.\d{6}Z`)

// everyByteOf returns a journal's records uncompressed, with their notes.
func everyByteOf(t *testing.T, dir string) (all []byte) {
	j, err := journal.Open(journal.Options{Dir: dir, Report: observe.Discard(), Retain: time.Hour})
	testkit.Must(t, err)
	defer j.Close()
	testkit.Must(t, j.Scan(t.Context(), func(r journal.Record, _ bool) error {
		b, err := event.Decode(r.Data)
		if err == nil {
			all = append(append(all, r.Note...), b.Arena()...)
		}
		return err
	}))
	return all
}

func TestFilterDeadLettersAreReplayedThroughTheRestOfTheRoute(t *testing.T) {
	s := newSite(t, fmt.Sprintf(`inputs.in = { type = "stdin", parser = "json" }
		filters.f = { address = "tcp://%s", command = [%q, "f.py"] }
		pipelines.after.rules = [{ type = "add", fields = { after = true } }]
		outputs.out = { type = "stdout" }
		routes.main.path = "in => f => after => out"`, testkit.FreeAddress(t), needPython(t)))
	testkit.WriteFile(t, s.path("f.py"), strings.Replace(babbler, "babble", "bad", 1))
	if o := s.call(`{"n":"good"}`+"\n"+`{"n":"bad"}`, "run", "site.toml").want(t, 0, `{"n":"good"`); strings.Contains(o.stdout, "bad") {
		t.Errorf("an event passed unfiltered: %s", o.stdout)
	}
	testkit.WriteFile(t, s.path("f.py"), strings.Replace(babbler, `s.recv()`, `s.recv().replace(b"bad", b"mended")`, 1))
	s.call("", "journal", "replay", "site.toml", "f", "--dead").want(t, 0, "replayed 1 event")
	s.call("", "run", "site.toml").want(t, 0, `{"n":"mended"`, `"after":true}`)
	s.call("", "journal", "search", "site.toml", "--dead").want(t, 0, "found 0 events")
}
