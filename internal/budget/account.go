package budget

import (
	"context"
	"fmt"
	"time"
)

const (
	// mostGuaranteed bounds the descriptors that are kept for one account.
	mostGuaranteed = 64
	// wantTime is how long after a refusal an account still counts as wanting more.
	wantTime = time.Second
	// calmTime is how long an account must go unrefused before its fault ends.
	calmTime = 5 * time.Second

	// ShortageSubject names the fault that a shortage of descriptors raises.
	ShortageSubject = "the supply of file descriptors"
)

// A Reporter is told when a shortage begins and ends. An *observe.Reporter is one.
type Reporter interface {
	Broken(subject string, cause error, remedy string)
	Healed(subject string)
}

// An Account is one component's use of the shared descriptors. It is safe for
// concurrent use.
//
// No account can starve another. The first descriptor is never refused. Up to
// half of the shared part is kept in equal parts for the accounts, whether they
// use it or not. Whatever else comes free goes to the account that holds fewest
// among those that want more, and Excess tells the others how many to close.
type Account struct {
	budget *Descriptors
	report Reporter

	held    int
	refused time.Time   // when it last was
	fault   *time.Timer // ends the fault; nil without one
}

// NewAccount opens an account with the process's budget. Call Close when done.
func NewAccount(report Reporter) *Account { return ProcessDescriptors().NewAccount(report) }

// NewAccount opens an account. Call Close when done.
func (d *Descriptors) NewAccount(report Reporter) *Account {
	a := &Account{budget: d, report: report}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.accounts[a] = struct{}{}
	return a
}

// TryTake takes one descriptor, to be opened next, and reports whether it could.
// A refusal is reported as a fault, and gives the account its place in the queue.
func (a *Account) TryTake() bool { return a.take() == nil }

// Take is like TryTake, but waits its turn until ctx ends.
func (a *Account) Take(ctx context.Context) error {
	for changed := a.take(); changed != nil; changed = a.take() {
		select {
		case <-changed:
		case <-time.After(wantTime / 4): // an account that was ahead may have stopped asking
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// TakeSpare is like TryTake, for a descriptor that is not needed yet. A refusal
// has no effect.
func (a *Account) TakeSpare() bool {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.grant()
}

// take returns nil if it took a descriptor, or else a channel that is closed
// when it is worth asking again.
func (a *Account) take() <-chan struct{} {
	d := a.budget
	d.mu.Lock()
	defer d.mu.Unlock()
	if a.grant() {
		return nil
	}
	a.refused = time.Now()
	if _, open := d.accounts[a]; open && a.fault == nil {
		a.fault = time.AfterFunc(calmTime, a.endFaultIfCalm)
		a.report.Broken(ShortageSubject, fmt.Errorf("the limit of %d open files is reached, so connections and files wait their turn", d.limit),
			"raise the limit: LimitNOFILE= in a systemd unit, or `ulimit -n` in a shell")
	}
	return d.changed.Next()
}

func (a *Account) grant() bool {
	if a.held > 0 && !a.mayGrow() {
		return false
	}
	a.held++
	a.budget.held++
	return true
}

func (a *Account) mayGrow() bool {
	d := a.budget
	free := d.shared() - d.held
	if free > d.shared()/2 {
		return true
	}
	guaranteed := min(d.shared()/2/max(len(d.accounts), 1), mostGuaranteed)
	if a.held < guaranteed {
		return free > 0
	}
	for other := range d.accounts {
		free -= max(guaranteed-other.held, 0)
	}
	return free > 0 && a.lead() < 2
}

// lead returns how many more descriptors the account holds than the poorest
// account that wants more.
func (a *Account) lead() (lead int) {
	recently := time.Now().Add(-wantTime)
	for other := range a.budget.accounts {
		if other.refused.After(recently) {
			lead = max(lead, a.held-other.held)
		}
	}
	return lead
}

// Release gives back one descriptor, once it is closed. It may follow Close.
func (a *Account) Release() {
	d := a.budget
	d.mu.Lock()
	defer d.mu.Unlock()
	a.held--
	d.held--
	d.changed.Notify()
}

// Excess returns how many descriptors the account should close if it can,
// because an account that holds fewer is waiting. Ask about once a second.
func (a *Account) Excess() int {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.lead() / 2
}

func (a *Account) endFaultIfCalm() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	if left := calmTime - time.Since(a.refused); left > 0 && a.fault != nil {
		a.fault.Reset(left)
		return
	}
	a.endFault()
}

func (a *Account) endFault() {
	if a.fault != nil {
		a.fault.Stop()
		a.fault = nil
		a.report.Healed(ShortageSubject)
	}
}

// Close ends the account's guarantee and its fault. Descriptors that it still
// holds count until they are released.
func (a *Account) Close() {
	d := a.budget
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.accounts, a)
	a.endFault()
	d.changed.Notify()
}
