package appender

import (
	"container/list"
	"os"
	"syscall"
	"time"
)

// mostRemembered bounds the closed files whose ends are remembered.
const mostRemembered = 50_000

// openFiles are a conn's open files, at most max_open_files and no more than the
// process's budget of descriptors gives. They are guarded by conn.filesMu.
type openFiles struct {
	byName map[string]*list.Element
	byUse  list.List // of *target, the least recently used first
	// ends spares a compressed file that is opened again the search for a torn write.
	ends map[string]knownEnd
}

type knownEnd struct {
	id  fileID
	end int64
}

// target returns the open file with this name, making room for it if need be.
func (c *conn) target(name string) (*target, error) {
	if element := c.files.byName[name]; element != nil {
		c.files.byUse.MoveToBack(element)
		t := element.Value.(*target)
		t.usedAt = time.Now()
		return t, nil
	}
	if len(c.files.byName) >= c.MaxOpenFiles || !c.descriptors.TryTake() {
		c.evict() // and its descriptor is used again
	}
	t, err := c.open(c.Path.resolve(name))
	if err != nil {
		c.descriptors.Release()
		return nil, err
	}
	if was, ok := c.files.ends[name]; ok && was.id == idOf(t.info) && was.end <= t.info.Size() {
		t.end = was.end
	}
	t.name, t.usedAt = name, time.Now()
	c.files.byName[name] = c.files.byUse.PushBack(t)
	return t, nil
}

// evict closes the least recently used file, and keeps its descriptor's place in
// the budget. There is one, since the first descriptor is never refused.
func (c *conn) evict() {
	t := c.leastRecent()
	if c.bulk.covers(t) {
		c.forget(t)
		_ = t.file.Close() // the filesystem's sync reports a failure
		return
	}
	if t.dirty.Load() {
		// The others will be closed soon, and to sync them together is much faster.
		var all []*target
		for _, element := range c.files.byName {
			all = append(all, element.Value.(*target))
		}
		syncAll(all...)
	}
	c.forget(t)
	t.close()
}

func (c *conn) leastRecent() *target { return c.files.byUse.Front().Value.(*target) }

func (c *conn) closeFile(t *target) {
	c.forget(t)
	t.close()
	c.descriptors.Release()
}

// forget takes a file that is about to be closed off the list.
func (c *conn) forget(t *target) {
	c.files.byUse.Remove(c.files.byName[t.name])
	delete(c.files.byName, t.name)
	c.retention.release(t.path)
	if c.packer == nil {
		return
	}
	c.files.ends[t.name] = knownEnd{idOf(t.info), t.end}
	for name := range c.files.ends { // in no particular order
		if len(c.files.ends) <= mostRemembered {
			break
		}
		delete(c.files.ends, name)
	}
}

// closeUnused closes the files last used before limit, and those whose
// descriptors other components wait for.
func (c *conn) closeUnused(limit time.Time) {
	excess := c.descriptors.Excess()
	c.filesMu.Lock()
	defer c.filesMu.Unlock()
	for ; len(c.files.byName) > 0 && (excess > 0 || c.leastRecent().usedAt.Before(limit)); excess-- {
		c.closeFile(c.leastRecent())
	}
}

// A fileID is a file, whatever name rotation gives it.
type fileID struct{ device, inode uint64 }

func idOf(info os.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}
