package catalog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/nodes/catalog"
	"github.com/skidway/skidway/nodes/nodetest"
)

// relay returns what a default output of some type delivers for one line.
func relay(t *testing.T, parser, line, output string) *meaning {
	w, in := &world{T: t}, &inbox{events: map[string]received{}}
	topology := fmt.Sprintf("inputs.in = { type = 'stdin', parser = %q }\nroutes.r.path = 'in => out'\n[outputs.out]\ntype = %q\n", parser, output)
	nodetest.Start(t, topology+destinations[output](w, in), catalog.All, strings.NewReader(line))
	got := in.await(t, 1)[serial.FindString(line)]
	if got.meaning == nil {
		t.Fatalf("%s is not %s", got.raw, output)
	}
	return got.meaning
}

func TestTheRequestStandsForAnNginxLine(t *testing.T) {
	const line = `192.0.2.1 - - [04/Mar/2026:09:10:11 +0000] "GET /a HTTP/1.1" 200 12 "-" "curl/8" "-"`
	for output, want := range map[string]string{"syslog": `"method":"GET","path":"/a"`, "gelf": "GET /a HTTP/1.1 200", "otlp": "GET /a HTTP/1.1 200"} {
		if got := relay(t, "access", line, output).message; !strings.Contains(got, want) {
			t.Errorf("%s delivered %s", output, got)
		}
	}
}

func TestARelayNamesTheCollectorOfALineWithNoHost(t *testing.T) {
	for _, output := range []string{"syslog", "gelf", "otlp"} {
		if got := relay(t, "json", `{"message":"m","@source":"file://web1/var/log/app.log"}`, output); got.host != "web1" {
			t.Errorf("%s names the host %q", output, got.host)
		}
	}
}

func TestAnEmptySyslogMessageStaysEmpty(t *testing.T) {
	for output, want := range map[string]string{"syslog": "", "otlp": "", "gelf": "-"} { // Graylog discards a blank one
		if got := relay(t, "syslog", "<11>1 2026-03-04T09:10:11Z web1 app - - -", output).message; got != want {
			t.Errorf("%s delivered %q", output, got)
		}
	}
}

func TestLogstashSyntaxIsRefusedInEveryTemplate(t *testing.T) {
	for _, output := range []string{
		`type = "stdout", template = "%{message}"`, `type = "file", path = "%{message}.log"`,
		`type = "opensearch", address = "http://127.0.0.1:1", index = "a-%{message}"`, `type = "kafka", brokers = "tcp://127.0.0.1:1", topic = "%{message}"`,
	} {
		err := nodetest.New(t, "inputs.in.type = 'feed'\nroutes.r.path = 'in => out'\noutputs.out = {"+output+"}", catalog.All).Start()
		if err == nil || !strings.Contains(err.Error(), "write `{message}`") {
			t.Errorf("%s: got %v", output, err)
		}
	}
}

func TestGrokFieldsReachOpenSearchAsObjects(t *testing.T) {
	const line = `192.0.2.1 - - [04/Mar/2026:09:10:11 +0000] "GET /event-1 HTTP/1.1" 503 12 "-" "curl/8"`
	w, in := &world{T: t}, &inbox{events: map[string]received{}}
	nodetest.Start(t, `parsers.apache = { type = 'grok', pattern = '%{COMBINEDAPACHELOG}' }
inputs.in = { type = 'stdin', parser = 'apache' }
routes.r.path = 'in => out'
[outputs.out]
type = 'opensearch'
`+destinations["opensearch"](w, in), catalog.All, strings.NewReader(line))
	got := in.await(t, 1)["event-1"]
	if !strings.Contains(got.raw, `"http":{"request":{"method":"GET"},"version":"1.1","response":{"status_code":503`) {
		t.Errorf("the document is %s", got.raw)
	}
}
