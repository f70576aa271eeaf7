package file_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/nodetest"
)

func TestTwoNodesCannotShareOffsets(t *testing.T) {
	t.Parallel() // it mostly waits
	dataDir := t.TempDir()
	topology := func(output string) string {
		return fmt.Sprintf(`data_dir = %q
			inputs.web = { type = "file", paths = "*.log" }
			outputs.%s.type = "capture"
			routes.main.path = "web => %[2]s"`, dataDir, output)
	}
	first, second := nodetest.Start(t, topology("a"), file.Input), nodetest.New(t, topology("b"), file.Input)
	if err := second.Start(); err == nil || !strings.Contains(err.Error(), "its own --data-dir") {
		t.Fatalf("got %v", err)
	}
	first.Stop()
	testkit.Must(t, second.Start())
}
