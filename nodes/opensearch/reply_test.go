package opensearch

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/testkit"
)

func TestAFaultOfTheClusterWithStatus400MakesNoDeadLetter(t *testing.T) {
	for reason, remedy := range map[string]string{
		"Validation Failed: 1: this action would add [2] shards": "its limit of shards",
		"pipeline with id [x] does not exist":                    "create the ingest pipeline",
		"no write index is defined for alias [x]":                "give the alias a write index",
	} {
		m := marks{batch: testkit.Batch(t, "{}", "{}")}
		reply := fmt.Appendf(nil, `{"errors":true,"items":[{"create":{"status":201}},
			{"create":{"status":400,"error":{"type":"illegal_argument_exception","reason":%q}}}]}`, reason)
		failure, ok := errors.AsType[component.Failure](settle(reply, &m, new(format.Template)))
		if !ok || failure.Kind != component.Unavailable || !strings.HasSuffix(failure.Error(), remedy) || m.count != [2]int{1, 0} {
			t.Errorf("%s: got %+v with marks %v", reason, failure, m.count)
		}
	}
}
