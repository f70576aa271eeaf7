package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestRestoreReadsOnlyTheFilesThatAPeriodNeeds(t *testing.T) {
	t.Parallel()
	s := newSite(t, `inputs.in = { type = "stdin", parser = "json" }
		routes.main.path = "in => archive, out"
		outputs.archive = { type = "file", path = "archive/{@host}/app-{@timestamp:%Y-%m-%d}.jsonl.zst", id_field = "id" }
		outputs.out = { type = "stdout", id_field = "its_id" }`)
	var lines strings.Builder
	for i, at := range []string{"03T23:59:59Z", "04T00:00:00Z", "04T12:00:00Z", "05T00:30:00+01:00", "05T00:00:00Z"} {
		fmt.Fprintf(&lines, `{"@timestamp":"2026-03-%s","n":%d}`+"\n", at, i)
	}
	live := slices.Collect(strings.Lines(s.call(lines.String(), "run", "site.toml").want(t, 0).stdout))
	rotated := `{"@timestamp":"2026-03-04T01:00:00Z","n":9}` + "\n"
	testkit.WriteFile(t, s.path("archive", "other", "app-2026-03-04-20260305T000102.123456Z.jsonl.zst"), rotated)
	testkit.WriteFile(t, s.path("archive", "other", "app-2026-03-04-errors.jsonl.zst"), rotated)
	testkit.WriteFile(t, s.path("archive", "other", "app-2026-03-06.jsonl.zst"), "\x1f\x8b damaged")

	day := []string{"--to", "out", "--since", "2026-03-04T00:00:00Z", "--until", "2026-03-05T00:00:00Z"}
	s.call("", append([]string{"restore", "site.toml", "archive", "n:1 OR n:3"}, day...)...).want(t, 0, "reading 2 of 5 files", "restored 2 events")
	if got := s.call("", "run", "site.toml").want(t, 0).stdout; got != live[1]+live[3] {
		t.Errorf("restored:\n%sof:\n%s", got, live)
	}
	s.call("", "restore", "site.toml", "archive", "n:9", "--dry-run").
		want(t, 1, "archive/other/app-2026-03-04-20260305T000102.123456Z.jsonl.zst\n", "would restore 1 event", "app-2026-03-06.jsonl.zst: ", "1 file could not be read")

	for mistake, args := range map[string][]string{
		"--to is missing":         {"archive"},
		"the archive itself":      {"archive", "--to", "archive"},
		"has no output `otu`":     {"archive", "--to", "otu"},
		"has no output `archiv`":  {"archiv", "--to", "out"},
		"cannot be read back":     {"out", "--to", "archive"},
		"query: ":                 {"archive", "(", "--to", "out"},
		"--since is not before -": {"archive", "--to", "out", "--since", "1h", "--until", "2h"},
	} {
		s.call("", append([]string{"restore", "site.toml"}, args...)...).want(t, 2, mistake)
	}
}

func TestRestoreWaitsForRoomAndPushesOutNoLiveEvent(t *testing.T) {
	t.Parallel()
	const archived = 60000 // more than the whole journal holds
	s := newSite(t, `inputs.in = { type = "file", paths = "live.log" }
		routes.main.path = "in => out"
		outputs.archive = { type = "file", path = "archive.jsonl" }
		outputs.out = { type = "file", path = "way/out.txt", template = "{@id} {message}", retry_interval = "50ms", journal = { max_size = "4MiB", when_full = "drop_oldest" } }`)
	var text strings.Builder
	for line := range strings.Lines(randomLines(rand.New(rand.NewPCG(1, 2)), archived)) {
		fmt.Fprintf(&text, `{"message":%q}`+"\n", strings.TrimSpace(line))
	}
	testkit.WriteFile(t, s.path("archive.jsonl"), text.String())
	testkit.WriteFile(t, s.path("live.log"), "a live event\n")
	inTheWay := testkit.WriteFile(t, s.path("way"), "")

	restore := testkit.StartCmd(t, s.command("restore", "site.toml", "archive", "--to", "out"))
	awaitLog(t, restore, "Start the node")
	node := s.start()
	awaitLog(t, restore, "Waiting for out to deliver")
	node.Kill()
	awaitLog(t, restore, "Waiting for the node to run")
	testkit.Must(t, os.Remove(inTheWay))
	node = s.start()
	outcome{restore.Wait(t), "", restore.Stderr.String()}.want(t, 0, "restored 60,000 events")
	testkit.Eventually(t, "every event", func() bool {
		written, _ := os.ReadFile(s.path("way", "out.txt"))
		return len(slices.Compact(slices.Sorted(strings.Lines(string(written))))) == archived+1
	})
	if log := node.Stderr.String(); strings.Contains(log, "drops events") {
		t.Error(log)
	}
}
