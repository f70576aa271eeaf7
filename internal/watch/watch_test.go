package watch

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

func TestSaveDuringAReadIsNotMissed(t *testing.T) {
	path := testkit.WriteFile(t, filepath.Join(t.TempDir(), "file"), "first")
	var w Watcher
	defer w.Close()
	w.Reading()
	w.Follow([]string{path})
	if w.Disturbed() || w.Poll().Saved {
		t.Error("an untouched file counts as saved")
	}

	w.Reading()
	testkit.WriteFile(t, path, "second")
	w.Follow([]string{path})
	if !w.Disturbed() || !w.Poll().Saved {
		t.Error("the save was missed")
	}

	w.Reading()
	w.Follow([]string{path})
	w.Again()
	if !w.Poll().Saved {
		t.Error("a read that was not used is not repeated")
	}

	testkit.WriteFile(t, path, "the third")
	if w.Poll().Saved || !w.Poll().Saved {
		t.Error("a file is saved once it has rested, and not before")
	}
}

func TestADirectoryOrAGlobChangesWithItsVisibleNames(t *testing.T) {
	for _, pattern := range []string{"", "*.toml"} {
		dir := t.TempDir()
		testkit.WriteFile(t, filepath.Join(dir, "a.toml"), "a")
		var w Watcher
		w.Reading()
		w.Follow([]string{filepath.Join(dir, pattern)})
		testkit.WriteFile(t, filepath.Join(dir, ".b.toml"), "b")
		if w.Disturbed() {
			t.Errorf("%q: a hidden file counts", pattern)
		}
		testkit.Must(t, os.Rename(filepath.Join(dir, "a.toml"), filepath.Join(dir, "c.toml")))
		if w.Poll().Saved || !w.Poll().Saved {
			t.Errorf("%q: a new name is saved once it has rested, and not before", pattern)
		}
		w.Close()
	}
}
