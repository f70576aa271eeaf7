package appender

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/testkit"
)

func listArchive(t *testing.T, dir, path string) (files []component.ArchiveFile) {
	template, err := format.ParseTemplate(path)
	testkit.Must(t, err)
	s := &sender{Options: &Options{Path: Path{template: *template, base: dir}}}
	_, err = s.List(t.Context(), func(f component.ArchiveFile) { files = append(files, f) })
	testkit.Must(t, err)
	return files
}

func TestAnArchiveHasItsRotatedFiles(t *testing.T) {
	const stamp = "-20260305T000102.123456Z" // as max_file_size adds it
	for path, names := range map[string][]string{
		"app.jsonl":                          {"app" + stamp + ".jsonl", "app.jsonl", "app.jsonl.1", "app.jsonl.2.gz"},
		"{host}/{@timestamp:%F}.jsonl.gz":    {"a.b/2026-03-04" + stamp + ".jsonl.gz", "a.b/2026-03-04.jsonl.gz"},
		"{host}-{@timestamp:%Y%m%d}.v1.json": {"web-1-20260304.v1" + stamp + ".json"},
		"log.{@timestamp:%F}":                {"log.2026-03-04", "log.2026-03-04" + stamp},
	} {
		dir := t.TempDir()
		for _, name := range append([]string{"app-errors.jsonl", "a.b/c/2026-03-04.jsonl.gz"}, names...) {
			testkit.WriteFile(t, filepath.Join(dir, name), "")
		}
		var got []string
		for _, f := range listArchive(t, dir, path) {
			got = append(got, f.Name[len(dir)+1:])
			if day := f.Times.Since.Format("2006-01-02"); path != "app.jsonl" && day != "2026-03-04" {
				t.Errorf("%s has the day %s", f.Name, day)
			}
		}
		if !slices.Equal(got, names) {
			t.Errorf("%s has %q", path, got)
		}
	}
}

func TestAFileThatIsRotatedDuringARestoreIsStillRead(t *testing.T) {
	dir := t.TempDir()
	name, rotated := testkit.WriteFile(t, filepath.Join(dir, "app.jsonl"), "listed\n"), filepath.Join(dir, "app.jsonl.1")
	listed := listArchive(t, dir, "app.jsonl")[0]
	testkit.Must(t, os.Rename(name, rotated))
	testkit.WriteFile(t, name, "newer\n")
	file, err := listed.Open(t.Context())
	testkit.Must(t, err)
	defer file.Close()
	if text, err := io.ReadAll(file); err != nil || string(text) != "listed\n" {
		t.Errorf("got %q, %v", text, err)
	}
	testkit.Must(t, os.Remove(rotated))
	if _, err := listed.Open(t.Context()); err == nil {
		t.Error("a deleted file was opened")
	}
}

func TestAnArchiveThatIsMissingIsAnErrorAndABrokenLinkIsNot(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.Symlink("gone", filepath.Join(dir, "app.jsonl.1")))
	if files := listArchive(t, dir, "app.jsonl"); len(files) > 0 {
		t.Errorf("it has %v", files)
	}
	template, err := format.ParseTemplate("none/app.jsonl")
	testkit.Must(t, err)
	s := &sender{Options: &Options{Path: Path{template: *template, base: dir}}}
	if _, err := s.List(t.Context(), nil); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
