package journal

import (
	"fmt"
	"slices"
	"time"
)

const (
	// DamagedDir is where a journal keeps damaged files, within its directory.
	DamagedDir = "damaged"
	// maxStrikes is how often a read may fail before its pages count as lost.
	maxStrikes = 5

	subjectRead   = "journal reading"
	readRemedy    = "check the disk and the file's permissions; reading is retried"
	damageMessage = "the journal has damage; what can be read is delivered"
)

// SetAside takes a record whose body cannot be decoded out of the queue. It is
// counted as damaged, and kept for inspection in the directory "damaged".
func (j *Journal) SetAside(seq uint64, cause error) {
	if j.lockOpen() != nil {
		return
	}
	defer j.disk.Unlock()
	r, found, _ := j.find(seq)
	if !found {
		return
	}
	path, err := j.asidePath(fmt.Sprintf("record-%d", seq), int64(len(r.Data)))
	if err == nil {
		err = writeSynced(j.fs, path, r.Data, 0)
	}
	if err != nil {
		path = "no copy: " + err.Error()
	}
	j.remove([]Record{r}, &j.counts.Damaged)
	j.report.Lost("a journal record cannot be decoded and was set aside", int64(r.Count), "cause", fmt.Sprint(cause), "kept", path)
}

// salvage returns what can be read of a segment whose table cannot, and counts
// the rest as damaged. It needs the disk lock.
func (j *Journal) salvage(s *segment) ([]Record, error) {
	path := j.path(s.name())
	b, err := readFile(j.fs, path)
	if ignoreMissing(err) != nil {
		if b == nil || s.strikes.Add(1) < maxStrikes {
			j.report.Broken(subjectRead, err, readRemedy)
			return nil, err
		}
	}
	j.report.Healed(subjectRead)
	var records []Record
	next := s.first
	for _, r := range findFrames(b).intact {
		if r.Priority != s.priority || r.Seq < next || r.Seq > s.last {
			continue
		}
		next = r.Seq + 1
		if r = j.edits.apply(r); r.Count > 0 {
			records = append(records, r)
		}
	}
	// A table that reads well again had met only a passing fault.
	tableErr := errBadFrame
	if !s.damaged {
		tableErr = readTable(j.fs, path, []byte{0}, func(Record) bool { return true })
	}

	j.mu.Lock()
	stored, waiting := s.stored.events, s.waiting.events
	j.recount(s, stubsOf(records))
	lost := max(min(stored-s.stored.events, waiting-s.waiting.events), 0)
	j.counts.Damaged += lost
	if s.stored.events != stored {
		s.lane.invalidate()
	}
	discovered := !s.damaged && tableErr != nil
	s.damaged = tableErr != nil
	j.mu.Unlock()
	signal(j.work)
	if discovered || lost > 0 {
		j.report.Lost(damageMessage, lost, "file", path)
	}
	return records, nil
}

func (j *Journal) readWorked(s *segment) {
	s.strikes.Store(0)
	j.report.Healed(subjectRead)
}

// setLogsAside keeps the damaged logs of a head that is about to be removed.
func (j *Journal) setLogsAside() {
	for _, path := range j.chores.badLogs {
		j.moveAside(path)
	}
	j.chores.badLogs = nil
}

// moveAside keeps a damaged file if it can. Everything readable in it is safe.
func (j *Journal) moveAside(path string) {
	info, err := j.fs.Stat(path)
	if err != nil {
		return
	}
	if to, err := j.asidePath(j.fs.PathBase(path), info.Size()); err == nil {
		_ = j.fs.Rename(path, to)
	}
}

// asidePath returns where to keep a file, having made room for it.
func (j *Journal) asidePath(name string, size int64) (string, error) {
	if err := makeDir(j.fs, j.path(DamagedDir)); err != nil {
		return "", err
	}
	j.trimAside(onDisk(size))
	return j.path(DamagedDir, time.Now().UTC().Format("20060102T150405.000000000")+"-"+name), nil
}

// trimAside removes the oldest damaged files until extra more bytes fit.
func (j *Journal) trimAside(extra int64) {
	names, _ := j.fs.List(j.path(DamagedDir))
	slices.Sort(names)
	j.mu.Lock()
	room := j.chores.limits.slack - max(j.totals.used-j.chores.limits.capacity, 0) // a stop may have used it
	j.mu.Unlock()
	total := extra
	for _, name := range slices.Backward(names) {
		path := j.path(DamagedDir, name)
		info, err := j.fs.Stat(path)
		if err != nil {
			continue
		}
		if size := onDisk(info.Size()); total+size <= room || j.fs.Remove(path) != nil {
			total += size
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.asideSize = total
}
