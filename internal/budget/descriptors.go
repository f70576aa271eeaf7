// Package budget divides the process's file descriptors and memory among its
// components, so that together they stay within the limits that the system sets.
package budget

import (
	"fmt"
	"sync"
	"syscall"

	"github.com/skidway/skidway/internal/async"
)

const (
	// processDescriptors covers the standard streams, the runtime's own, the
	// control socket with its clients, and files that are open for a moment.
	processDescriptors = 32
	// leastShared is the fewest descriptors that reservations must leave over.
	leastShared = 8
	// mostHeadroom bounds what is kept back for a reload to reserve.
	mostHeadroom = 256
)

// Descriptors is a limit on open descriptors, in two parts.
//
// The reserved part is for what the backlog needs in order to be stored and
// delivered: journals and outputs' connections. Its users open descriptors
// without asking, because nothing else can take them.
//
// The shared part is the rest, for things whose number the outside world
// decides: accepted connections and files. Each user has an Account.
type Descriptors struct {
	limit int

	// mu guards the fields below, and those of every Account and Reservation.
	mu       sync.Mutex
	reserved int
	held     int // by all accounts
	accounts map[*Account]struct{}
	changed  async.Broadcast // a descriptor has come free
}

// ProcessDescriptors returns the budget of this process, from RLIMIT_NOFILE.
// The Go runtime has already raised the soft limit to the hard one.
var ProcessDescriptors = sync.OnceValue(func() *Descriptors {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // the usual limit is assumed
	return NewDescriptors(int(min(limit.Cur, 1<<30)))
})

// NewDescriptors returns a budget for a process with this limit.
func NewDescriptors(limit int) *Descriptors {
	return &Descriptors{limit: limit, reserved: processDescriptors, accounts: map[*Account]struct{}{}}
}

// shared returns how many descriptors the accounts may hold together. Some
// headroom stays free, so that a reload can add an output in a shortage.
func (d *Descriptors) shared() int {
	rest := d.limit - d.reserved
	return rest - min(rest/8, mostHeadroom)
}

// A Reservation is a number of descriptors that no Account can take.
type Reservation struct {
	budget *Descriptors
	size   int
}

// NewReservation returns an empty reservation.
func (d *Descriptors) NewReservation() *Reservation { return &Reservation{budget: d} }

// Grow raises the reservation to size, if it is smaller. If the limit does not
// allow that, nothing changes and the error gives the remedy.
func (r *Reservation) Grow(size int) error {
	d := r.budget
	d.mu.Lock()
	defer d.mu.Unlock()
	if size <= r.size {
		return nil
	}
	reserved := d.reserved + size - r.size
	const remedy = "raise the limit (LimitNOFILE= in a systemd unit, `ulimit -n` in a shell, --ulimit nofile= for a container) and restart"
	if reserved+leastShared > d.limit {
		return fmt.Errorf("this topology needs at least %d file descriptors, and the limit on open files is %d; %s, or use fewer outputs",
			reserved+leastShared, d.limit, remedy)
	}
	if reserved+d.held > d.limit {
		return fmt.Errorf("this topology needs %d file descriptors beside the %d that connections and files now hold, and the limit on open files is %d; %s, or reload when fewer are open",
			reserved, d.held, d.limit, remedy)
	}
	d.reserved, r.size = reserved, size
	return nil
}

// Shrink lowers the reservation to size, if it is larger.
func (r *Reservation) Shrink(size int) {
	d := r.budget
	d.mu.Lock()
	defer d.mu.Unlock()
	if size < r.size {
		d.reserved, r.size = d.reserved-r.size+size, size
		d.changed.Notify()
	}
}
