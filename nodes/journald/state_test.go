package journald

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
)

func TestAStateThatIsCutShortIsSetAside(t *testing.T) {
	dir := t.TempDir()
	path := testkit.WriteFile(t, filepath.Join(dir, stateFile), `{"version":1,"curs`)
	s, err := openState(dir, "", observe.Discard())
	testkit.Must(t, err)
	defer s.lock.Close()
	// Were it taken for new, start = "end" would skip entries.
	if _, err := os.Stat(path + ".damaged"); err != nil || s.isNew {
		t.Errorf("it is new: %v; the damaged file: %v", s.isNew, err)
	}
}

func TestAStateThatIsNewerOrInUseIsRefused(t *testing.T) {
	dir := t.TempDir()
	path := testkit.WriteFile(t, filepath.Join(dir, stateFile), `{"version":2,"cursors":[]}`)
	if _, err := openState(dir, "", observe.Discard()); !strings.Contains(fmt.Sprint(err), "from a newer Skidway") {
		t.Fatalf("got %v", err)
	}
	testkit.Must(t, os.Remove(path))
	s, err := openState(dir, "", observe.Discard())
	testkit.Must(t, err)
	defer s.lock.Close()
	if _, err := openState(dir, "", observe.Discard()); !strings.Contains(fmt.Sprint(err), "is in use") {
		t.Errorf("got %v", err)
	}
}

func TestASaveThatFailedIsTriedAgain(t *testing.T) {
	dir, cursor := t.TempDir(), fmt.Sprintf("s=%032x;i=1;b=%032x;x=3", 1, 2)
	report, _ := testkit.Reporter(t)
	s, err := openState(dir, "", report)
	testkit.Must(t, err)
	defer s.lock.Close()
	testkit.Must(t, os.Mkdir(s.path, 0o700))
	s.advance("system", cursor)
	s.save()
	if len(report.Troubles()) != 1 {
		t.Errorf("the troubles are %v", report.Troubles())
	}
	testkit.Must(t, os.Remove(s.path))
	s.save()
	if saved, err := readState(dir); err != nil || saved.Cursors["system"] != cursor || len(report.Troubles()) > 0 {
		t.Errorf("got %+v, %v, and the troubles %v", saved, err, report.Troubles())
	}
}

func TestAUsersJournalHasTheWriterOfTheSystems(t *testing.T) {
	system := writerOf("machine/system.journal")
	for path, same := range map[string]bool{
		"machine/user-1000.journal": true, "machine/user-1000@0a-1-2.journal~": true, "other/user-1000.journal": false, "machine/remote-a.journal": false,
	} {
		if writerOf(path) == system != same {
			t.Errorf("%s has the writer %s", path, writerOf(path))
		}
	}
}
