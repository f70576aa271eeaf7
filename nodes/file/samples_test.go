package file_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/nodetest"
)

// read returns the events that a node makes of a file.
func read(t *testing.T, path, keys string) (events []map[string]any) {
	node := nodetest.Start(t, fmt.Sprintf(`outputs.out.type = "capture"
		routes.main.path = "in => out"
		[inputs.in]
		type = "file"
		follow = false
		paths = %q
		%s`, path, keys), file.Input)
	testkit.Must(t, node.Wait())
	for _, payload := range node.Capture("out").Payloads() {
		var e map[string]any
		testkit.Must(t, json.Unmarshal([]byte(payload), &e))
		events = append(events, e)
	}
	return events
}

func TestAByteOrderMarkAndCRLF(t *testing.T) {
	path := testkit.WriteFile(t, filepath.Join(t.TempDir(), "a.log"), "\ufeff{\"n\":1}\r\n\r\n{\"n\":2}\r\n")
	events := read(t, path, `parser = "json"`)
	if len(events) != 2 || events[0]["n"] != 1.0 || events[1]["n"] != 2.0 || !strings.HasSuffix(events[0]["@source"].(string), path) {
		t.Errorf("got %v", events)
	}
}

func TestAPodsLog(t *testing.T) {
	path := testkit.WriteFile(t, filepath.Join(t.TempDir(), "shop_web_12ab/app/0.log"),
		"2026-03-04T09:10:11Z stderr P {\"pod\":\"forged\",\n2026-03-04T09:10:12Z stderr F \"n\":1}\n")
	events := read(t, path, `parser = ["container", "json"]`)
	delete(events[0], "@source")
	if got, want := fmt.Sprint(events), "[map[@timestamp:2026-03-04T09:10:11Z container:app n:1 namespace:shop pod:web stream:stderr]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRealFiles(t *testing.T) {
	const (
		java      = `multiline = "java"`
		container = `parser = "container"`
		japanese  = "にほんごテストログふぁいる。文字エンコーディングをUnicodeにできる！？☕😀⚪⚫🔴🔵🟠🟡🟢🟣🟤🇺🇸🇯🇵"
	)
	for _, c := range []struct {
		name, keys string
		count      int
		// Event number at has this field, which ends with this text.
		at            int
		field, ending string
	}{
		{"container-compose", "", 22, 0, "message", "Serving Flask app 'app.py'"},
		{"container-compose", container, 22, 21, "tags", "[_parse_failure]"},
		{"container-docker-escaped-json", `parser = ["container", "json"]`, 1, 0, "text", `quoted "text with embedded quoted \"text\""`},
		{"container-docker-escaped-text", container, 1, 0, "message", `"text with embedded quoted \"text with embedded quoted \\\"text\\\"\""`},
		{"container-docker-split-line", container, 2, 1, "message", "2020-03-24 Another single line"},
		{"container-docker-split-multiline", container + "\nmultiline.start = '^\\d{4}-'", 2, 0, "message", "second bullet point\nthird bullet point\nfourth bullet point"},
		{"container-docker-two-streams", container, 2, 1, "stream", "stderr"},
		{"encoding-utf16be", "", 1, 0, "message", japanese},
		{"encoding-utf16le", `encoding = "utf-16"`, 1, 0, "message", japanese},
		{"encoding-windows1252", `encoding = "windows-1252"`, 15, 12, "message", "Crème brûlée"},
		{"java-and-go-traces", `multiline = "go"`, 5, 3, "message", "/mgc.go:216 +0x58"},
		{"java-cassandra", java, 11, 8, "message", "(Thread.java:840)"},
		{"java-elasticsearch-json", "multiline.start = '^\\{'\nparser = 'json'", 16, 1, "level", "WARN"},
		{"java-flink", java, 14, 0, "message", "stream factory."},
		{"java-hbase", java, 24, 0, "message", "service HMaster"},
		{"java-kafka", java, 12, 9, "message", "... 6 more\n (kafka.server.ReplicaFetcherThread)"},
		{"java-multiline", java, 3, 1, "message", "(MyProject.java:6)"},
		{"java-tomcat", java, 28, 23, "message", ")"},
		{"java-wildfly", java, 7, 5, "message", "file.separator = /"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := testkit.Sample(t, "real/"+c.name+".log")
			events := read(t, path, c.keys)
			if len(events) != c.count {
				t.Fatalf("got %d events, want %d", len(events), c.count)
			}
			if got := fmt.Sprint(events[c.at][c.field]); !strings.HasSuffix(got, c.ending) || strings.HasPrefix(got, "\ufeff") {
				t.Errorf("%s is %q, want it to end with %q", c.field, got, c.ending)
			}
			if c.keys == java {
				var messages []string
				for _, e := range events {
					messages = append(messages, e["message"].(string))
				}
				if text, _ := os.ReadFile(path); strings.Join(messages, "\n") != strings.TrimSpace(string(text)) {
					t.Error("the events do not add up to the file")
				}
			}
		})
	}
}
