package nodes_test

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/store"
)

// testdata/format1 was written by the first version, and is never written again:
// every later one must read it. A new format gets a directory beside it.
//
// Of web.log's 45 lines, 0 to 29 are in a sealed segment, 30 to 39 in the log of
// a journal that was not closed, and the rest lie past the saved offset. Lines 10
// to 19 are settled, 13 as a dead letter.
func TestDataOfTheFirstVersionIsRead(t *testing.T) {
	n := nodetest.New(t, `data_dir = "data"
		inputs.web = { type = "file", paths = "web.log", parser = "json" }
		outputs.out = { type = "capture", id_field = "id" }
		routes.main.path = "web => out"`, file.Input)
	testkit.Must(t, os.CopyFS(n.Dir, os.DirFS("testdata/format1")))
	moveOffsets(t, n.Dir)
	testkit.Must(t, n.Start())

	sent := linesOf(t, "testdata/format1/sent.jsonl")
	wantEqual(t, n.Await("out", len(sent)), sent...)
	var dead []string
	for _, letter := range n.Dead("out") {
		dead = append(dead, fmt.Sprintf("%s %s %s", letter.ID, letter.Reason, letter.JSON))
	}
	wantEqual(t, dead, linesOf(t, "testdata/format1/dead.txt")...)

	_, err := n.Replay(t.Context(), store.Selection{Dead: true}, nil)
	testkit.Must(t, err)
	n.AwaitDrained("out")
	id, _, _ := strings.Cut(dead[0], " ")
	if ids := n.Capture("out").IDs()[len(sent):]; len(ids) != 1 || ids[0].String() != id {
		t.Errorf("after the backlog came %v, not the dead letter %s", ids, id)
	}
	if out := n.Output("out"); out.Journal.Damaged+out.DeadLetters.Damaged+n.Count("web", "damaged_state") > 0 {
		t.Errorf("something was taken for damage: %+v", out)
	}
}

// testdata/format2 has a backlog of two compact records: lines of text that were
// cut into pieces, and parsed ones.
func TestCompactRecordsOfTheSecondVersionAreRead(t *testing.T) {
	n := nodetest.New(t, `data_dir = "data"
		inputs.in.type = "feed"
		outputs.out = { type = "capture", id_field = "id" }
		routes.main.path = "in => out"`)
	testkit.Must(t, os.CopyFS(n.Dir, os.DirFS("testdata/format2")))
	testkit.Must(t, n.Start())
	sent := linesOf(t, "testdata/format2/sent.jsonl")
	wantEqual(t, n.Await("out", len(sent)), sent...)
}

// moveOffsets makes the saved state name the copy of web.log in dir. Its path,
// inode and birth time cannot be copied; all else is left as it was written.
func moveOffsets(t *testing.T, dir string) {
	dir, err := filepath.EvalSymlinks(dir)
	testkit.Must(t, err)
	var log syscall.Stat_t
	testkit.Must(t, syscall.Stat(filepath.Join(dir, "web.log"), &log))
	identity := regexp.MustCompile(`"inode":\{.*?\},"born":\d+`)
	path := filepath.Join(dir, "data", "inputs", "web", "offsets")
	var moved strings.Builder
	for _, line := range linesOf(t, path) {
		line = identity.ReplaceAllString(line, fmt.Sprintf(`"inode":{"device":%d,"number":%d}`, log.Dev, log.Ino))
		_, text, _ := strings.Cut(strings.ReplaceAll(line, "/tmp/format1", dir), " ")
		fmt.Fprintf(&moved, "%08x %s\n", crc32.ChecksumIEEE([]byte(text)), text)
	}
	testkit.WriteFile(t, path, moved.String())
}

func linesOf(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	testkit.Must(t, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}
