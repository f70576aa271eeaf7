package journal

import (
	"slices"
	"time"

	"github.com/skidway/skidway/component/observe"
)

const (
	// DamagedDir is where a journal keeps damaged files, within its directory.
	DamagedDir = "damaged"
	// readAttempts is how often a read may fail before its pages count as lost.
	readAttempts = 5

	subjectRead   = "journal reading"
	readRemedy    = "check the disk and the file's permissions; reading is retried"
	damageMessage = "the journal has damage; what can be read is delivered"
)

// mayReadAgain counts a failed read of s, and reports whether the fault may still pass.
func mayReadAgain(s *segment) bool { return s.readFailures.Add(1) < readAttempts }

func noteGoodRead(report *observe.Reporter, s *segment) {
	s.readFailures.Store(0)
	report.Healed(subjectRead)
}

// damagedFiles keeps damaged files for inspection, in bounded room. Everything
// that could be read from them has been delivered or stored elsewhere.
type damagedFiles struct {
	index *index
	dir   *directory
}

// keep moves a file there, if it can.
func (f *damagedFiles) keep(path string) {
	info, err := f.dir.fs.Stat(path)
	if err != nil {
		return
	}
	if to, err := f.newPath(f.dir.fs.PathBase(path), info.Size()); err == nil {
		_ = f.dir.fs.Rename(path, to)
	}
}

// keepCopy writes data there, and returns its path.
func (f *damagedFiles) keepCopy(name string, data []byte) (string, error) {
	path, err := f.newPath(name, int64(len(data)))
	if err != nil {
		return "", err
	}
	return path, writeSynced(f.dir.fs, path, data, 0)
}

// newPath returns where to keep a file, having made room for it.
func (f *damagedFiles) newPath(name string, size int64) (string, error) {
	if err := makeDir(f.dir.fs, f.dir.join(DamagedDir)); err != nil {
		return "", err
	}
	f.trim(onDisk(size))
	return f.dir.join(DamagedDir, time.Now().UTC().Format("20060102T150405.000000000")+"-"+name), nil
}

// trim removes the oldest files until extra more bytes fit.
func (f *damagedFiles) trim(extra int64) {
	fs, lim := f.dir.fs, f.index.limits()
	names, _ := fs.List(f.dir.join(DamagedDir))
	slices.Sort(names)
	room := lim.slack - max(f.index.usage().segments-lim.capacity, 0) // a stop may have used some
	total := extra
	for _, name := range slices.Backward(names) {
		path := f.dir.join(DamagedDir, name)
		info, err := fs.Stat(path)
		if err != nil {
			continue
		}
		if size := onDisk(info.Size()); total+size <= room || fs.Remove(path) != nil {
			total += size
		}
	}
	f.index.setSize(func(u *usage) { u.damaged = total })
}
