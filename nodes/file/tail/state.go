package tail

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/durable"
)

const (
	stateVersion = 2
	stateName    = "offsets"
	damagedName  = "offsets.damaged"
	rescueName   = "rescued"
)

type header struct {
	Version int `json:"version"`
	// Running is left out at a clean stop. So is Boot, which names the machine's run.
	Running bool   `json:"running,omitzero"`
	Boot    string `json:"boot,omitzero"`
	Host    string `json:"host,omitzero"`
	// Looked is when the files were last scanned, in Unix nanoseconds.
	Looked int64 `json:"looked,omitzero"`
	// Formerly has the names of the inputs whose state this one took over.
	Formerly []string `json:"formerly,omitzero"`
}

// A state keeps records in a file of checksummed lines: a header, then records
// and further headers. The last header counts, and the last record with each
// rank. Changes are appended, so that a save costs no more than what changed;
// the file is replaced once most is stale.
//
// The follower changes identities, receipts change progress, and a timer saves.
// mu guards the records against all three, and saving lets one save run at a time.
type state struct {
	dir, rescueDir string
	report         *observe.Reporter
	// These say what was found at the start: that the input has run before, that
	// the machine crashed under it, and the ranks of records of version 1.
	existed, crashed bool
	version1         map[uint64]bool

	mu      sync.Mutex
	header  header
	records map[uint64]record
	changed map[uint64]bool
	// dirty is raised when there is something to save.
	dirty async.Signal

	saving sync.Mutex
	lines  int // in the file; 0 if it must be replaced
}

func newState(dir string, report *observe.Reporter) *state {
	return &state{
		dir: dir, rescueDir: filepath.Join(dir, rescueName), report: report,
		records: map[uint64]record{}, changed: map[uint64]bool{}, version1: map[uint64]bool{}, dirty: async.NewSignal(),
	}
}

// loadState reads what it can, and sets a damaged file aside.
func loadState(dir string, report *observe.Reporter) *state {
	s := newState(dir, report)
	path, aside := filepath.Join(dir, stateName), filepath.Join(dir, damagedName)
	err := s.read()
	if absent(err) {
		_, err = os.Stat(aside)
		s.existed = err == nil
		return s
	}
	if err != nil {
		// A link keeps the readable records in place until the next save.
		_ = os.RemoveAll(aside)
		if os.Link(path, aside) != nil {
			_ = os.Rename(path, aside)
		}
		report.CountAndWarn("damaged_state", "the saved offsets are damaged and were set aside; some lines may be sent again", "file", aside, "cause", err.Error())
	}
	s.existed = true
	return s
}

func (s *state) read() error {
	path := filepath.Join(s.dir, stateName)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	err = s.parse(data)
	if file := statFile(path); file != nil && s.header.Version == 1 { // it did not record its last look
		s.header.Looked = modified(file.info)
	}
	return err
}

func (s *state) parse(data []byte) (err error) {
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var h header
	if !parseLine(first, &h) {
		return errors.New("its header is unreadable")
	}
	if h.Version < 1 || h.Version > stateVersion {
		return fmt.Errorf("its version is %d, and only 1 to %d can be read", h.Version, stateVersion)
	}
	s.header = h
	for line := range bytes.Lines(rest) {
		var entry struct {
			header
			record
			version1Fields
		}
		switch {
		case !parseLine(bytes.TrimSuffix(line, []byte("\n")), &entry):
			err = errors.New("a record is unreadable")
		case entry.Version != 0:
			s.header.Looked = entry.Looked
		case entry.Forgotten:
			delete(s.records, entry.Rank)
		default:
			s.version1[entry.Rank] = entry.migrate(&entry.record)
			s.records[entry.Rank] = entry.record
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
	s.records[r.Rank] = r
	s.noteChangeLocked(r.Rank)
}

func (s *state) noteChangeLocked(rank uint64) {
	if len(s.changed) == 0 {
		s.dirty.Raise()
	}
	s.changed[rank] = true
}

// update changes a record, unless it has been forgotten.
func (s *state) update(rank uint64, change func(*record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, ok := s.records[rank]
	if !ok {
		return
	}
	change(&r)
	if r.Forgotten {
		delete(s.records, rank)
	} else {
		s.records[rank] = r
	}
	s.noteChangeLocked(rank)
}

// confirm takes the progress of a batch that is journaled. No save has only part of it.
func (s *state) confirm(checkpoints []checkpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, point := range checkpoints {
		if r, ok := s.records[point.rank]; ok && r.progress != point.progress && r.Rewinds == point.Rewinds {
			r.progress = point.progress
			s.records[point.rank] = r
			s.noteChangeLocked(point.rank)
		}
	}
}

// progress returns how much of a tail is journaled.
func (s *state) progress(rank uint64) progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records[rank].progress
}

func (s *state) setLooked(at int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.header.Looked = at
}

// saveAtStop also records that nothing was sent beyond what is known.
func (s *state) saveAtStop() {
	s.header.Running, s.header.Boot, s.lines = false, "", 0
	s.save()
}

// save syncs all changes so far, and reports whether it could.
func (s *state) save() bool {
	s.saving.Lock()
	defer s.saving.Unlock()
	h, records, whole := s.unsaved()
	var data []byte
	if whole {
		data, s.lines = appendLine(nil, h), 0
	}
	for _, r := range records {
		data = appendLine(data, r)
	}
	if !whole && len(records) > 0 { // last, so that it never claims a look whose findings are torn off
		data = appendLine(data, header{Version: h.Version, Looked: h.Looked})
	}
	if len(data) > 0 {
		s.lines += len(records) + 1
	}
	err := s.write(data, whole)
	if err != nil {
		s.lines = 0
		s.dirty.Raise()
	}
	s.report.SetFault("saving offsets", err, "free space in the data directory, and check that it can be written")
	return err == nil
}

func (s *state) unsaved() (_ header, records []record, whole bool) {
	const spareLines = 1000
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.changed)
	if s.lines == 0 || s.lines > 2*len(s.records)+spareLines {
		return s.header, slices.Collect(maps.Values(s.records)), true
	}
	for _, rank := range slices.Sorted(maps.Keys(s.changed)) {
		r, ok := s.records[rank]
		r.Rank, r.Forgotten = rank, !ok
		records = append(records, r)
	}
	return s.header, records, false
}

func (s *state) write(data []byte, whole bool) error {
	path := filepath.Join(s.dir, stateName)
	switch {
	case len(data) == 0:
		return nil
	case !whole:
		return appendSynced(path, data)
	}
	if err := durable.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	return durable.WriteFile(path, data, 0o600)
}

func appendSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

// version1Fields are those of a record of version 1 that version 2 lacks.
type version1Fields struct {
	Generation event.ID     `json:"generation"`
	First      version1Mark `json:"first"`
	Head       version1Mark `json:"head"`
	Last       version1Mark `json:"last"`
}

// A version1Mark is a hash of the window before End.
type version1Mark struct {
	End int64  `json:"end"`
	Sum uint64 `json:"sum"`
}

// migrate completes r if it is of version 1, and reports whether it was.
func (old *version1Fields) migrate(r *record) bool {
	if old.Generation == (event.ID{}) {
		return false
	}
	r.Key, r.Series = old.Generation, seriesOf(r.Source)
	for _, m := range []version1Mark{old.First, old.Head, old.Last} {
		if m.End > r.Marks.end() {
			r.Marks = append(slices.Clip(r.Marks), mark{Start: max(0, m.End-windowSize), End: m.End, Sum: m.Sum})
		}
	}
	return true
}

// lockWait lets a process that is stopping save its last offsets.
const lockWait = 3 * time.Second

// lockState locks the state's directory until unlock: a second process would
// save offsets past lines that the first has not read. A directory that cannot
// be made is no failure here, since saving reports it and tries again.
func lockState(path string) (unlock func(), _ error) {
	_ = durable.MkdirAll(path, 0o700)
	dir, _ := os.Open(path)
	if dir == nil {
		return func() {}, nil
	}
	deadline := time.Now().Add(lockWait)
	for !durable.TryLock(dir) {
		if time.Now().After(deadline) {
			dir.Close()
			return nil, fmt.Errorf("the offsets in %s are in use; give each process its own --data-dir", path)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return func() { dir.Close() }, nil
}
