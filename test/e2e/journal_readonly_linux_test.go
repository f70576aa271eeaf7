package e2e

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestJournalsAreSearchedOnAReadOnlyFilesystem(t *testing.T) {
	in := testkit.FreeAddress(t)
	topology := fmt.Sprintf("inputs.in = { type = 'http', address = %q }\noutputs.out = { type = 'tcp', address = %q }\n", in, testkit.FreeAddress(t))
	s := newSite(t, topology+"routes.r.path = 'in => out'")
	data := s.path("site.data")
	testkit.Must(t, os.Mkdir(data, 0o700))
	if err := syscall.Mount("tmpfs", data, "tmpfs", 0, ""); err != nil {
		t.Skipf("mounting a filesystem takes root: %v", err)
	}
	t.Cleanup(func() { testkit.Must(t, syscall.Unmount(data, 0)) })
	node := s.start()
	awaitRunning(t, node)
	post(t, in, "evidence\n")
	node.Kill()
	testkit.Must(t, syscall.Mount("", data, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))

	// The second output has no journal yet.
	testkit.WriteFile(t, s.file, topology+"outputs.new.type = 'stdout'\nroutes.r.path = 'in => out, new'")
	if found := s.call("", "journal", "search", "site.toml").want(t, 0, "evidence"); found.stderr != "# out: waiting\n" {
		t.Errorf("it complains: %s", found.stderr)
	}
	s.call("", "journal", "status", "site.toml").want(t, 0, "out")
	s.call("", "journal", "purge", "site.toml", "--yes").want(t, 1, "read-only")
}
