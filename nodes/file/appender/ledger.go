package appender

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/skidway/skidway/internal/durable"
)

const (
	ledgerVersion = 1
	// longestEntry allows for two paths in which every byte is escaped.
	longestEntry = 64 << 10
)

// The kinds of entry.
const (
	// An intended file is about to be created, and none had its path.
	intended = "intended"
	// A withdrawn intention came to nothing, so a file at its path is another's.
	withdrawn = "withdrawn"
	// A created file is the only kind that is ever deleted.
	created = "created"
	// A renamed file, whoever created it, is about to get the path To.
	renamed = "renamed"
)

// An entry is one line of a ledger. The first has only Version.
type entry struct {
	Version int    `json:"version,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Path    string `json:"path,omitempty"`
	To      string `json:"to,omitempty"`
	identity
	head
	// Written is when the file was last known to be written, in Unix milliseconds.
	Written int64 `json:"written,omitempty"`
}

var errNewerLedger = errors.New("a newer version of Skidway wrote the record of created files")

// A ledger is the record of the files that an output has created, as JSON Lines.
// It is read as a stream, so memory does not grow with the number of files. Entries
// that are lost or damaged only leave files undeleted.
type ledger struct {
	path  string
	file  *os.File // nil until it is needed, and after a failure
	dirty bool
	// last is the newest entry, and so the only one that a crash can have left unfinished.
	last entry
}

func (l *ledger) open() error {
	if l.file != nil {
		return nil
	}
	if err := durable.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(l.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := l.resume(file); err != nil {
		return errors.Join(err, file.Close())
	}
	l.file = file
	return nil
}

// resume checks the version, finds the last entry, and ends a line that was torn.
func (l *ledger) resume(file *os.File) error {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if size == 0 {
		return errors.Join(writeEntry(file, entry{Version: ledgerVersion}), durable.Sync(filepath.Dir(l.path)))
	}
	var first struct{ Version int }
	if json.NewDecoder(io.NewSectionReader(file, 0, longestEntry)).Decode(&first) == nil && first.Version > ledgerVersion {
		return errNewerLedger
	}
	tail := make([]byte, min(size, longestEntry))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return err
	}
	if !bytes.HasSuffix(tail, []byte("\n")) {
		if _, err := file.WriteString("\n"); err != nil {
			return err
		}
	}
	_, err = readEntries(bytes.NewReader(tail), func(e entry) { l.last = e })
	return err
}

func (l *ledger) add(e entry) error {
	if err := l.open(); err != nil {
		return err
	}
	if err := writeEntry(l.file, e); err != nil {
		return errors.Join(err, l.close())
	}
	l.last, l.dirty = e, true
	return nil
}

func (l *ledger) sync() error {
	if !l.dirty {
		return nil
	}
	l.dirty = false
	return l.file.Sync()
}

func (l *ledger) close() error {
	if l.file == nil {
		return nil
	}
	err := errors.Join(l.sync(), l.file.Close())
	l.file = nil
	return err
}

// read visits the entries, and returns how many lines were damaged.
func (l *ledger) read(visit func(entry)) (damaged int, err error) {
	if err := l.open(); err != nil {
		return 0, err
	}
	if _, err := l.file.Seek(0, io.SeekStart); err != nil {
		return 0, err
	}
	return readEntries(l.file, visit)
}

// rewrite leaves the created files for which revise, which may change them, returns
// true. It calls revise even if the disk is full, since that is what makes room.
func (l *ledger) rewrite(revise func(*entry) bool) error {
	next, createErr := os.OpenFile(l.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	out := bufio.NewWriter(next) // which keeps its first failure for Flush, even that of a nil file
	_ = writeEntry(out, entry{Version: ledgerVersion})
	_, err := l.read(func(e entry) {
		if e.Kind == created && revise(&e) {
			_ = writeEntry(out, e)
		}
	})
	if createErr != nil {
		return createErr
	}
	if l.last.Kind == intended {
		_ = writeEntry(out, l.last)
	}
	err = errors.Join(err, out.Flush(), next.Sync(), next.Close())
	if err != nil {
		return errors.Join(err, os.Remove(next.Name()))
	}
	return errors.Join(l.close(), os.Rename(next.Name(), l.path), durable.Sync(filepath.Dir(l.path)))
}

func writeEntry(w io.Writer, e entry) error { return json.NewEncoder(w).Encode(e) }

func readEntries(r io.Reader, visit func(entry)) (damaged int, err error) {
	lines := bufio.NewReaderSize(r, longestEntry)
	for {
		line, err := lines.ReadSlice('\n')
		if err == io.EOF {
			return damaged, nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return damaged, err
		}
		var e entry
		if json.Unmarshal(line, &e) != nil {
			damaged++
		} else {
			visit(e)
		}
	}
}
