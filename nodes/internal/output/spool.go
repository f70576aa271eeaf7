package output

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/internal/durable"
	"github.com/skidway/skidway/journal"
	"github.com/skidway/skidway/nodes/store"
)

// This file holds what an uploader keeps on disk, in a directory within the journal's.

const (
	manifestName    = "manifest.json"
	manifestVersion = 1
)

// A manifest says which records have been sent, and which objects are being sent.
type manifest struct {
	Version int        `json:"version"`
	Sent    watermark  `json:"sent"`
	Sealed  *objectSet `json:"sealed,omitempty"`

	journalDir string
}

// A watermark stands for all the records up to some point. A journal hands out the
// records of one priority in order, so it has one mark for each.
type watermark map[int]mark

// A mark has a time too, so that it covers nothing in a journal that was begun anew.
type mark struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
}

func (w watermark) covers(r journal.Record) bool {
	m, ok := w[r.Priority]
	return ok && r.Seq <= m.Seq && !r.Time.After(m.Time)
}

func (w watermark) advance(priority int, to mark) {
	if before := w[priority].Time; before.After(to.Time) { // the clock was set back
		to.Time = before
	}
	w[priority] = to
}

// isBefore reports whether r is newer than every record that w covers.
func (w watermark) isBefore(r journal.Record) bool {
	for _, m := range w {
		if r.Seq <= m.Seq {
			return false
		}
	}
	return true
}

// An objectSet is the objects that are gathered and sealed together.
type objectSet struct {
	// Each object is called Name, and the names of their files begin with Files.
	Name    string    `json:"name"`
	Files   string    `json:"files"`
	Records watermark `json:"records"`
	Oldest  time.Time `json:"oldest"`
	Objects []*object `json:"objects"`

	dir string
	// These are kept only while it is gathered.
	byPartition              map[string]*object
	size, largest, journaled int64
}

type object struct {
	Partition []byte    `json:"partition"` // not a string, which JSON would change unless it is UTF-8
	Number    int       `json:"number"`
	Events    int64     `json:"events"`
	Size      int64     `json:"size"`
	Times     timeRange `json:"times"`

	put bool // since the manifest was read
}

// An objectPart is the payloads that one record has for one object.
type objectPart struct {
	lines  []byte
	events int64
	times  timeRange
	// end is where lines ends in the record's payloads, while it is a slice of them.
	end int
}

// add adds the line payloads[from:to]. It copies only once a line of another part has come between.
func (p *objectPart) add(payloads []byte, from, to int, times timeRange) {
	if p.events == 0 || p.end == from {
		p.lines, p.end = payloads[from-len(p.lines):to:to], to
	} else {
		p.lines, p.end = append(p.lines, payloads[from:to]...), -1
	}
	p.events, p.times = p.events+1, p.times.union(times)
}

// A timeRange is the first and the last of some events' times, in Unix seconds.
type timeRange [2]int64

func (r timeRange) union(other timeRange) timeRange {
	return timeRange{min(r[0], other[0]), max(r[1], other[1])}
}

var errDamagedManifest = errors.New("it is damaged")

func loadManifest(journalDir string) (manifest, error) {
	m := manifest{Version: manifestVersion, Sent: watermark{}, journalDir: journalDir}
	text, err := os.ReadFile(filepath.Join(m.dir(), manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return m, durable.MkdirAll(m.dir(), 0o700)
	}
	if err == nil && (json.Unmarshal(text, &m) != nil || m.Version < manifestVersion || m.Sent == nil) {
		err = errDamagedManifest
	}
	if m.Version > manifestVersion {
		err = journal.ErrNewerFormat
	}
	if err != nil {
		return m, fmt.Errorf("%s: %w", filepath.Join(m.dir(), manifestName), err)
	}
	if m.Sealed != nil {
		m.Sealed.dir = m.dir()
	}
	return m, nil
}

func (m *manifest) dir() string { return filepath.Join(m.journalDir, store.ObjectsDir) }

func (m *manifest) save() error {
	text, _ := json.Marshal(m) // nothing in it can fail to encode
	return durable.WriteFile(filepath.Join(m.dir(), manifestName), text, 0o600)
}

// newSet begins a set, and removes the files of every earlier one.
func (m *manifest) newSet() *objectSet {
	_ = store.RemoveSpools(m.journalDir) // what stays is tried again with the next set
	id, now := strings.ToLower(rand.Text()), time.Now()
	return &objectSet{
		Name: now.UTC().Format("20060102T150405Z-") + id, Files: store.SpoolPrefix + id, Records: watermark{}, Oldest: now,
		dir: m.dir(), byPartition: map[string]*object{},
	}
}

func (m *manifest) seal(set *objectSet) error {
	for _, o := range set.Objects {
		if err := durable.Sync(set.path(o)); err != nil {
			return err
		}
	}
	m.Sealed = set
	return m.save()
}

// markSent moves the sealed set's records under the Sent watermark.
func (m *manifest) markSent() error {
	for priority, last := range m.Sealed.Records {
		m.Sent.advance(priority, last)
	}
	m.Sealed = nil
	return errors.Join(m.save(), store.RemoveSpools(m.journalDir))
}

func (s *objectSet) path(o *object) string {
	return filepath.Join(s.dir, s.Files+"-"+strconv.Itoa(o.Number))
}

// add appends one record's payloads, by partition. No file is kept open, since there
// may be many.
func (s *objectSet) add(r journal.Record, parts map[string]*objectPart) error {
	for partition, part := range parts {
		o := s.byPartition[partition]
		if o == nil {
			o = &object{Partition: []byte(partition), Number: len(s.Objects), Times: part.times}
			s.byPartition[partition], s.Objects = o, append(s.Objects, o)
		}
		file, err := os.OpenFile(s.path(o), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		n, err := file.Write(part.lines)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		o.Events, o.Size, o.Times = o.Events+part.events, o.Size+int64(n), o.Times.union(part.times)
		s.size, s.largest = s.size+int64(n), max(s.largest, o.Size)
	}
	s.Records.advance(r.Priority, mark{r.Seq, r.Time})
	s.journaled += int64(len(r.Data))
	if r.Time.Before(s.Oldest) {
		s.Oldest = r.Time
	}
	return nil
}

// inheritTimes gives each object the times that it had in an earlier form of the set.
// A store may have made them part of its name.
func (s *objectSet) inheritTimes(earlier *objectSet) {
	for _, was := range earlier.Objects {
		if o := s.byPartition[string(was.Partition)]; o != nil {
			o.Times = o.Times.union(was.Times)
		}
	}
}

// isWhole reports whether every object's file is there, in full.
func (s *objectSet) isWhole() bool {
	return !slices.ContainsFunc(s.Objects, func(o *object) bool {
		info, err := os.Stat(s.path(o))
		return err != nil || info.Size() != o.Size
	})
}

// open calls use with one of the set's objects.
func (s *objectSet) open(o *object, use func(component.Object) error) error {
	file, err := os.Open(s.path(o))
	if err != nil {
		return err
	}
	defer file.Close()
	return use(component.Object{
		Partition: string(o.Partition), Name: s.Name, Events: o.Events, Lines: io.NewSectionReader(file, 0, o.Size),
		Earliest: time.Unix(o.Times[0], 0).UTC(), Latest: time.Unix(o.Times[1], 0).UTC(),
	})
}

// removeObjects removes what an uploader left, once the output has another type. The
// events are all still in the journal.
func removeObjects(s *shared) {
	if err := os.RemoveAll(filepath.Join(s.journal.Dir(), store.ObjectsDir)); err != nil {
		s.Report.Warn("cannot remove the objects that the output had gathered", "cause", err.Error())
	}
}
