package observe_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
)

func TestEveryGapIsCountedAndTheFirstAreLoggedByName(t *testing.T) {
	report, log := testkit.Reporter(t)
	for i := range 100 {
		report.Gap(fmt.Sprint("file", i), "it vanished", "keep it")
	}
	if lines := log.Lines(); len(lines) != 21 || !strings.Contains(lines[19], "file19: it vanished") || !strings.Contains(lines[19], "keep it") {
		t.Errorf("the log has %q", lines)
	}
	if report.Counts()[observe.GapCounter] != 100 || report.Health("", "").LastGap.Where != "file99" {
		t.Errorf("got %v and %+v", report.Counts(), report.Health("", "").LastGap)
	}
}
