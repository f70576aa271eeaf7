package journal

import (
	"errors"
	"io"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skidway/skidway/journal/internal/pebblestore"
)

// makeDir creates a private directory and its parents, durably.
func makeDir(fs vfs.FS, dir string) error {
	parent := fs.PathDir(dir)
	if _, err := fs.Stat(dir); !errors.Is(err, os.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(fs, parent); err != nil {
		return err
	}
	if err := fs.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return pebblestore.SyncDir(fs, parent)
}

func ignoreMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

func removeAll(fs vfs.FS, paths []string) error {
	for _, path := range paths {
		if err := fs.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// readFile returns a file's bytes, which are nil if it cannot be opened. Pages
// that cannot be read are left zero, and the error is returned with the rest.
func readFile(fs vfs.FS, path string) ([]byte, error) {
	f, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	b := make([]byte, info.Size())
	if n, _ := f.ReadAt(b, 0); n == len(b) {
		return b, nil
	}
	const page = 4096
	for at := 0; at < len(b); at += page {
		if _, pageErr := f.ReadAt(b[at:min(at+page, len(b))], int64(at)); pageErr != nil && !errors.Is(pageErr, io.EOF) {
			err = pageErr
		}
	}
	return b, err
}

// writeSynced writes b at an offset of a file, which it creates if need be.
func writeSynced(fs vfs.FS, path string, b []byte, offset int64) error {
	f, err := fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := f.WriteAt(b, offset); err != nil {
		return err
	}
	if err := f.Sync(); err != nil || offset > 0 {
		return err
	}
	return pebblestore.SyncDir(fs, fs.PathDir(path))
}

// replaceFile gives path new contents, whole or not at all, by way of temp.
func replaceFile(fs vfs.FS, path, temp string, b []byte) error {
	f, err := fs.Create(temp, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.Write(b)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := fs.Rename(temp, path); err != nil {
		return err
	}
	return pebblestore.SyncDir(fs, fs.PathDir(path))
}

// closeOnce closes what an interface holds, if anything, and leaves it nil.
func closeOnce[C io.Closer](held *C) error {
	closer := io.Closer(*held)
	*held = *new(C)
	if closer == nil {
		return nil
	}
	return closer.Close()
}
