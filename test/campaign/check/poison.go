package check

import (
	"bytes"
	"maps"
	"slices"
)

// A Symptom is how the store fails on a poison event. The zero Symptom is none.
type Symptom int

// The symptoms.
const (
	Forbidden Symptom = iota + 1
	ServerError
	ClosedConnection
)

type poison struct {
	symptom Symptom
	dead    bool // it was found among the dead letters
}

// Poison notes that the store will never take event n, which is issued and not
// yet sent. It must end as a dead letter, and no other event may.
func (l *Ledger) Poison(n int, symptom Symptom) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.poisons[n] = poison{symptom: symptom}
}

// Symptom returns that of the first poison event among the lines, if there is one.
func (l *Ledger) Symptom(lines []byte) Symptom {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.poisons) == 0 {
		return 0
	}
	for line := range bytes.Lines(lines) {
		if n, ok := numberOf(line); ok && l.poisons[n].symptom != 0 {
			return l.poisons[n].symptom
		}
	}
	return 0
}

// DeadLetters checks the whole lines that an output's dead letters hold.
func (l *Ledger) DeadLetters(lines []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range bytes.Lines(lines) {
		n, ok := numberOf(line)
		p, poisoned := l.poisons[n]
		switch {
		case !ok || !poisoned:
			l.reject(Blamed, line)
		case !bytes.Equal(line, append(appendDelivered(nil, n), "}\n"...)):
			l.reject(Altered, line)
		case !p.dead:
			l.poisons[n] = poison{p.symptom, true}
			delete(l.damaged, n)
		}
	}
}

// livePoisons returns the acknowledged poison events that are neither dead
// letters nor damaged, and how many are dead letters. The lock is held.
func (l *Ledger) livePoisons() (live []int, dead int) {
	for _, n := range slices.Sorted(maps.Keys(l.poisons)) {
		switch {
		case !l.blocks[n/BlockSize].acknowledged:
		case l.poisons[n].dead:
			dead++
		case !l.damaged[n]:
			live = append(live, n)
		}
	}
	return live, dead
}
