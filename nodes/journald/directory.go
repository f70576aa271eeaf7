package journald

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/skidway/skidway/internal/async"
)

// This file reads a `directory`. That may hold the files of many hosts, of which one can
// lag behind another. One cursor for them all would skip such a host's entries, so each
// writer of files has its own, and journalctl is run on those files when they change.

const pollInterval = 250 * time.Millisecond

var errRotated = errors.New("a file was rotated as it was opened")

// A journalFile is a file as it was at one look.
type journalFile struct {
	path     string
	inode    uint64
	modified time.Time
}

// writerOf names what writes the file at a path within the directory. One journald
// writes the system's file and the users', and rotation adds a part after an @.
func writerOf(path string) string {
	dir, name := filepath.Split(path)
	name, _, _ = strings.Cut(strings.TrimSuffix(strings.TrimSuffix(name, "~"), ".journal"), "@")
	if strings.HasPrefix(name, "user-") {
		name = "system"
	}
	return dir + name
}

// listFiles returns, by writer, the journal files in dir and in the directories just under it.
func listFiles(dir string) (map[string][]journalFile, error) {
	files := map[string][]journalFile{}
	return files, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return &fs.PathError{Op: "list", Path: dir, Err: err}
		case entry.IsDir() && strings.Contains(path, "/"):
			return fs.SkipDir
		case !strings.HasSuffix(strings.TrimSuffix(path, "~"), ".journal"):
			return nil
		}
		whole := filepath.Join(dir, path)
		if info, err := os.Stat(whole); err == nil { // else it has just been rotated or removed
			files[writerOf(path)] = append(files[writerOf(path)], journalFile{whole, info.Sys().(*syscall.Stat_t).Ino, info.ModTime()})
		}
		return nil
	})
}

// stillOpensAll reports whether the files that journalctl was given are still all the
// writer's. If not, it may have missed the one that was renamed.
func (f *follower) stillOpensAll() bool {
	now, err := listFiles(string(f.Directory))
	return err == nil && slices.EqualFunc(f.files, now[f.writer], func(a, b journalFile) bool { return a.path == b.path && a.inode == b.inode })
}

// pollDirectory reads until ctx ends or a batch is refused.
func (in *input) pollDirectory(ctx context.Context) {
	followers := map[string]*follower{}
	for first := true; in.refused == nil; first = false {
		files, err := listFiles(string(in.Directory))
		if err == nil && len(files) == 0 {
			err = errors.New("it has no journal files")
		}
		for _, writer := range slices.Sorted(maps.Keys(files)) {
			if followers[writer] == nil {
				followers[writer] = in.newFollower(writer, first)
			}
			err = cmp.Or(followers[writer].catchUp(ctx, files[writer]), err)
		}
		if first {
			in.state.save() // or a crash would skip to a later end
		}
		if ctx.Err() == nil && in.refused == nil {
			in.tell(err)
		}
		if !async.Sleep(ctx, pollInterval) {
			return
		}
	}
}

// catchUp reads the writer's new entries, if its files have changed.
func (f *follower) catchUp(ctx context.Context, files []journalFile) error {
	// A file's time is coarse, so a write just after a look may leave it as it was.
	isRecent := func(file journalFile) bool { return f.lookedAt.Sub(file.modified).Abs() < pollInterval/2 }
	retries := f.failure != nil && time.Since(f.lookedAt) > mostRestartWait
	if slices.Equal(files, f.files) && !slices.ContainsFunc(files, isRecent) && !retries {
		return f.failure
	}
	isFirst := f.files == nil
	f.files, f.lookedAt, f.failure = files, time.Now(), nil
	if isFirst || f.skipToEnd {
		f.failure = f.findStart(ctx)
	}
	if f.failure == nil {
		f.failure = f.read(ctx)
	}
	if f.failure != nil && !f.stillOpensAll() {
		f.failure = nil // the next look finds the new names
	}
	return f.failure
}
