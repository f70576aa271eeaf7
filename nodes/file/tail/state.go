package tail

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/internal/observe"
)

const (
	stateVersion = 1
	stateName    = "offsets"
	damagedName  = "offsets.damaged"
)

// A record is what is saved of one file.
type record struct {
	// Rank is the record's key. Files found later have higher ones.
	Rank      uint64 `json:"rank"`
	Forgotten bool   `json:"forgotten,omitzero"`
	identity
	progress
}

// An identity says which file a record is about.
type identity struct {
	Generation event.ID `json:"generation,omitzero"`
	// Source is the path that it was first found by, and Home that path without
	// links. Path is where it is now, if that is known.
	Source string `json:"source,omitzero"`
	Home   string `json:"home,omitzero"`
	Path   string `json:"path,omitzero"`
	Inode  inode  `json:"inode,omitzero"`
	Born   int64  `json:"born,omitzero"`
	Packed bool   `json:"packed,omitzero"`
	// Age is its modification time when it was found, which orders rotations.
	Age int64 `json:"age,omitzero"`
	// Sought says that scans still look beside it, as they must after a restart.
	Sought bool `json:"sought,omitzero"`
	// Gone is when it vanished, in Unix seconds.
	Gone int64 `json:"gone,omitzero"`
}

// A progress says how far a file was read, and what was in it.
type progress struct {
	Offset int64 `json:"offset,omitzero"`
	// The marks cover its first line, its head, and the last bytes read.
	First mark `json:"first,omitzero"`
	Head  mark `json:"head,omitzero"`
	Last  mark `json:"last,omitzero"`
	// Size and Modified are from when the marks last held.
	Size     int64 `json:"size,omitzero"`
	Modified int64 `json:"modified,omitzero"`
	// Finished says that a compressed file has been read to its end.
	Finished bool `json:"finished,omitzero"`
}

type header struct {
	Version int `json:"version"`
	// Boot names the machine's run, and is left out at a clean stop.
	Boot string `json:"boot,omitzero"`
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // only Linux has it
	return string(bytes.TrimSpace(id))
})

// A state keeps records in a file of checksummed lines: a header, then records,
// of which the last with each rank counts. Changes are appended, so that a save
// costs no more than what changed; the file is replaced once most is stale.
type state struct {
	dir    string
	report *observe.Reporter

	mu      sync.Mutex
	records map[uint64]record
	changed map[uint64]bool

	saving sync.Mutex
	lines  int // in the file; 0 if it must be replaced
}

// loadState reads what it can, and says whether the input has ever run.
func loadState(dir string, report *observe.Reporter) (s *state, ranBefore bool) {
	s = &state{dir: dir, report: report, records: map[uint64]record{}, changed: map[uint64]bool{}}
	path, aside := filepath.Join(dir, stateName), filepath.Join(dir, damagedName)
	data, err := os.ReadFile(path)
	if absent(err) {
		_, err = os.Stat(aside)
		return s, err == nil
	}
	if err == nil {
		err = s.parse(data)
	}
	if err != nil {
		// A link keeps the readable records in place until the next save.
		if _ = os.RemoveAll(aside); os.Link(path, aside) != nil {
			_ = os.Rename(path, aside)
		}
		report.Counter("damaged_state").Add(1)
		report.Warn("the saved offsets are damaged and were set aside; some lines may be sent again", "file", aside, "cause", err.Error())
	}
	return s, true
}

func (s *state) parse(data []byte) (err error) {
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var h header
	if !parseLine(first, &h) {
		return errors.New("its header is unreadable")
	}
	if h.Version != stateVersion {
		return fmt.Errorf("its version is %d, not %d", h.Version, stateVersion)
	}
	for line := range bytes.Lines(rest) {
		var r record
		switch {
		case !parseLine(bytes.TrimSuffix(line, []byte("\n")), &r):
			err = errors.New("a record is unreadable")
		case r.Forgotten:
			delete(s.records, r.Rank)
		default:
			// A machine that crashed may have lost a log's last lines after they
			// were sent, and other lines may now have their offsets.
			if h.Boot != "" && h.Boot != bootID() {
				r.Generation = event.NewID()
			}
			s.records[r.Rank] = r
		}
	}
	return err
}

func appendLine(dst []byte, value any) []byte {
	text, _ := json.Marshal(value) // strings and numbers cannot fail
	return fmt.Appendf(dst, "%08x %s\n", crc32.ChecksumIEEE(text), text)
}

func parseLine(line []byte, value any) bool {
	sum, text, _ := bytes.Cut(line, []byte(" "))
	return string(sum) == fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) && json.Unmarshal(text, value) == nil
}

func (s *state) add(r record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[r.Rank], s.changed[r.Rank] = r, true
}

// update changes a record, unless it has been forgotten.
func (s *state) update(rank uint64, change func(*record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, ok := s.records[rank]
	if !ok {
		return
	}
	if change(&r); r.Forgotten {
		delete(s.records, rank)
	} else {
		s.records[rank] = r
	}
	s.changed[rank] = true
}

// save syncs all changes so far, and reports whether it could.
func (s *state) save(stopping bool) bool {
	const subject = "saving offsets"
	s.saving.Lock()
	defer s.saving.Unlock()
	records, whole := s.unsaved(stopping)
	var data []byte
	if whole {
		h := header{Version: stateVersion}
		if !stopping {
			h.Boot = bootID()
		}
		data, s.lines = appendLine(nil, h), 1
	}
	for _, r := range records {
		data = appendLine(data, r)
	}
	s.lines += len(records)
	if err := s.write(data, whole); err != nil {
		s.lines = 0
		s.report.Broken(subject, err, "free space in the data directory, and check that it can be written")
		return false
	}
	s.report.Healed(subject)
	return true
}

func (s *state) unsaved(stopping bool) (records []record, whole bool) {
	const spareLines = 1000
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.changed)
	if stopping || s.lines == 0 || s.lines > 2*len(s.records)+spareLines {
		for _, r := range s.records {
			records = append(records, r)
		}
		return records, true
	}
	for rank := range s.changed {
		r, ok := s.records[rank]
		r.Rank, r.Forgotten = rank, !ok
		records = append(records, r)
	}
	return records, false
}

func (s *state) write(data []byte, whole bool) error {
	path := filepath.Join(s.dir, stateName)
	switch {
	case len(data) == 0:
		return nil
	case !whole:
		return writeSynced(path, os.O_APPEND, 0, data)
	}
	if err := durable.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	if err := writeSynced(path+".new", os.O_CREATE|os.O_TRUNC, 0o600, data); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	return durable.SyncDir(s.dir)
}

func writeSynced(path string, flags int, mode fs.FileMode, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flags, mode)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
