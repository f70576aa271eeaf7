package logstash_test

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/cli/internal/logstash"
	"github.com/skidway/skidway/component/testkit"
)

func TestAnS3OutputIsConvertedWithoutItsSecret(t *testing.T) {
	result, err := convert(t, `input { stdin {} } output { s3 { bucket => logs prefix => "/app/%{+YYYY}" endpoint => "http://127.0.0.1:1"
		access_key_id => k secret_access_key => hunter2 codec => json_lines time_file => 5 } }`, logstash.Options{})
	testkit.Must(t, err)
	topology := result.Topology("")
	if _, err := check(t, result); err != nil || !strings.Contains(topology, `prefix = "app/{@timestamp:%Y}/"`) || strings.Contains(topology, "hunter2") {
		t.Errorf("%v\n%s", err, topology)
	}
}
