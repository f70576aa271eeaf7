package external

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestADirectoryThatOthersCanEnterIsNotUsed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "d")
	testkit.Must(t, privateDir(dir).clear()) // which makes it again
	testkit.Must(t, os.Chmod(dir, 0o755))
	if err := privateDir(dir).clear(); !strings.Contains(fmt.Sprint(err), "no longer private") {
		t.Errorf("got %v", err)
	}
}
