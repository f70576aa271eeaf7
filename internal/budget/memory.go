package budget

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	// defaultBuffers is the budget of a process that has no memory limit.
	defaultBuffers = 96 << 20
	// mostBuffers is the budget however high the limit is. More buys no speed.
	mostBuffers = 256 << 20
)

// Memory is what a process may spend on buffers that only make it faster. Every
// user can work, more slowly, with one record at a time.
type Memory struct {
	// Writing is for the journals that are being written to, dead letters included.
	Writing Pool
	// Sending is for the read-ahead of the outputs that are delivering.
	Sending Pool
	// Waiting is for the read-ahead of all other outputs, whose next send may fail.
	Waiting Pool
}

// ProcessMemory returns the budget of this process. It is a third of the memory
// limit, which leaves the rest to inputs, rules and the garbage collector.
var ProcessMemory = sync.OnceValue(func() *Memory {
	limit := min(debug.SetMemoryLimit(-1), CgroupLimit())
	if limit == math.MaxInt64 {
		return NewMemory(defaultBuffers)
	}
	return NewMemory(int(min(limit/3, mostBuffers)))
})

// NewMemory returns a budget of size bytes.
func NewMemory(size int) *Memory {
	m := new(Memory)
	m.Writing.size, m.Sending.size, m.Waiting.size = size/16*7, size/16*7, size/16*2
	return m
}

// A Pool is bytes that are divided equally among its current members.
type Pool struct {
	size    int
	members atomic.Int64
}

// Size returns the bytes in the whole pool.
func (p *Pool) Size() int { return p.size }

// A Share is one user's place in a Pool. It is safe for concurrent use.
type Share struct {
	pool   *Pool
	member atomic.Bool
}

// NewShare returns a share that is not yet a member.
func (p *Pool) NewShare() *Share { return &Share{pool: p} }

// SetMember joins or leaves the pool.
func (s *Share) SetMember(member bool) {
	was := s.member.Swap(member)
	if member && !was {
		s.pool.members.Add(1)
	} else if was && !member {
		s.pool.members.Add(-1)
	}
}

// Member reports whether the share is in its pool.
func (s *Share) Member() bool { return s.member.Load() }

// Bytes returns what the user may hold now, or could if it joined.
func (s *Share) Bytes() int {
	members := int(s.pool.members.Load())
	if !s.Member() {
		members++
	}
	return s.pool.size / max(members, 1)
}

// CgroupLimit returns the lowest memory limit of the process's control group
// and its ancestors, or math.MaxInt64 if there is none.
var CgroupLimit = sync.OnceValue(func() int64 { return cgroupLimit(os.DirFS("/")) })

func cgroupLimit(root fs.FS) int64 {
	// Version 1 writes "no limit" as the largest multiple of the page size.
	const unlimited = 1 << 60
	lowest := int64(math.MaxInt64)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // other systems have none
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if strings.Contains(controllers, "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		// A container may see its own group at the top, and not under its full path.
		for dir := path.Join("/", group); ; dir = path.Dir(dir) {
			text, _ := fs.ReadFile(root, path.Join(mount, dir, file))
			limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
			if err == nil && limit > 0 && limit < unlimited {
				lowest = min(lowest, limit)
			}
			if dir == "/" {
				break
			}
		}
	}
	return lowest
}
