package fleet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/internal/durable"
)

const (
	// maxStored bounds the memory of all members' reports together.
	maxStored = 32 << 20
	// memberOverhead is what a member counts for beside its report.
	memberOverhead = 512
	// stateVersion stamps the file in which the members are kept over a restart.
	stateVersion = 1
)

var errFleetFull = fmt.Errorf("the members' reports would take more than %d MiB; divide the fleet between brokers", maxStored>>20)

type memberKey struct{ name, instance string }

type member struct {
	report    []byte // replaced, and never changed
	reported  time.Time
	conn      *transport.Conn // nil while it is not connected
	current   bool            // the report came over conn, and not from an earlier run
	dismissed bool
	outdated  bool
}

func (m *member) isSilent() bool { return !m.current || time.Since(m.reported) > silentAfter }

// members are all that have ever reported. The lock guards them and is never held during I/O.
type members struct {
	mu     sync.Mutex
	all    map[memberKey]*member
	stored int
	// changes counts those that have come, gone or been dismissed.
	changes int
}

// join makes conn the member's connection, in place of one that has fallen silent.
func (ms *members) join(key memberKey, conn *transport.Conn) error {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.all[key]
	switch {
	case m == nil && ms.stored+memberOverhead > maxStored:
		return errFleetFull
	case m == nil:
		m = new(member)
		ms.all[key], ms.stored = m, ms.stored+memberOverhead
	case !m.isSilent():
		return errors.New("another process reports as this one; if its data directory is a copy, delete accounts/ID in it")
	case m.conn != nil:
		m.conn.Abort()
	}
	m.conn, m.current = conn, false
	return nil
}

func (ms *members) update(key memberKey, conn *transport.Conn, report []byte) error {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.all[key]
	if m == nil || m.conn != conn {
		return io.EOF
	}
	stored := ms.stored + len(report) - len(m.report)
	if stored > maxStored {
		return errFleetFull
	}
	if m.isSilent() {
		ms.changes++
	}
	ms.stored = stored
	*m = member{report: report, reported: time.Now(), conn: conn, current: true}
	return nil
}

func (ms *members) leave(key memberKey, conn *transport.Conn) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.all[key]; m != nil && m.conn == conn {
		m.conn, m.current = nil, false
		ms.changes++
		if m.report == nil {
			delete(ms.all, key)
			ms.stored -= memberOverhead
		}
	}
}

func (ms *members) dismiss(key memberKey) error {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.all[key]
	if m == nil || !m.isSilent() {
		return errors.New("only a member that has fallen silent can be dismissed")
	}
	m.dismissed = true
	ms.changes++
	return nil
}

// connection returns nil for a member that is silent or unknown.
func (ms *members) connection(key memberKey) *transport.Conn {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.all[key]; m != nil && !m.isSilent() {
		return m.conn
	}
	return nil
}

func (ms *members) entries() (all []entry, changes int) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for key, m := range ms.all {
		if m.report != nil {
			all = append(all, entry{key.name, key.instance, time.Since(m.reported), m.isSilent(), m.dismissed, m.outdated, m.report})
		}
	}
	return all, ms.changes
}

// A stateHeader begins the state file. Entries follow, as for an operator.
type stateHeader struct {
	Version int       `json:"version"`
	Saved   time.Time `json:"saved"`
	Entries int       `json:"entries"`
	// Final says that it was saved when the broker stopped.
	Final bool `json:"final"`
}

func saveState(path string, entries []entry, final bool) error {
	var content bytes.Buffer
	err := send(&content, stateHeader{stateVersion, time.Now(), len(entries), final})
	for _, e := range entries {
		err = errors.Join(err, send(&content, e))
	}
	if err == nil {
		err = durable.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return durable.WriteFile(path, content.Bytes(), 0o600)
}

func (ms *members) load(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	in := bufio.NewReader(file)
	var header stateHeader
	if err := receive(in, maxRequest, &header); err != nil {
		return err
	}
	if header.Version != stateVersion {
		return fmt.Errorf("it has version %d, and this Skidway reads %d", header.Version, stateVersion)
	}
	for range header.Entries {
		var e entry
		if err := receive(in, maxMessage+maxRequest, &e); err != nil {
			return err
		}
		ms.all[memberKey{e.Name, e.Instance}] = &member{
			report: e.Report, reported: header.Saved.Add(-e.Age), dismissed: e.Dismissed, outdated: e.Outdated || !header.Final && !e.Silent,
		}
		ms.stored += memberOverhead + len(e.Report)
	}
	return nil
}
