package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestFilterPoolStartsAndStopsWithoutAWarning(t *testing.T) {
	python, s := needPython(t), readySite(t, "filter-pool", "POOL_FRONT", "POOL_BACK")
	testkit.Start(t, python, testkit.Root("examples", "filters", "python", "filter.py"), s.variable("POOL_BACK"))
	for run := range 2 {
		line := fmt.Sprint("line of run ", run)
		testkit.WriteFile(t, s.path("logs", fmt.Sprint("run", run, "x.log")), line+"\n")
		node := s.start()
		testkit.Eventually(t, "the line", func() bool {
			days, _ := filepath.Glob(s.path("archive", "*"))
			return slices.ContainsFunc(days, func(day string) bool { return strings.Contains(s.textOf("archive/"+filepath.Base(day)), line) })
		})
		if code := node.Stop(t); code != 0 {
			t.Errorf("exit code %d", code)
		}
		if log := node.Stderr.String(); strings.Contains(log, "WARN") {
			t.Errorf("the log has a warning:\n%s", log)
		}
	}
}
