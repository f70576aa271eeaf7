package check

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// delivered is what a faultless topology makes of event n, by other means than the checker's.
func delivered(n, id int) string {
	line := strings.TrimSuffix(string(AppendLine(nil, n)), "}\n")
	if strings.Contains(line, `"ask"`) {
		line += FilterMark
	}
	return fmt.Sprintf(`%s,"id":"%032x"}`+"\n", strings.ReplaceAll(line, Secret, "[REDACTED]"), id)
}

const events = 100 * BlockSize

func firstWith(text string) int {
	for n := 0; ; n++ {
		if bytes.Contains(AppendLine(nil, n), []byte(text)) {
			return n
		}
	}
}

// A trial has one chain of acknowledged events, and the output that it should give.
type trial struct {
	*Ledger
	output   []string
	reported int
}

func TestBreaches(t *testing.T) {
	secret, asked := firstWith(Secret), firstWith(`"ask"`)
	replace := func(n int, old, new string) func(*trial) {
		return func(r *trial) { r.output[n] = strings.Replace(r.output[n], old, new, 1) }
	}
	lose := func(r *trial, n int) { r.output[n] = "" }
	delay := func(r *trial, n int) { r.output = append(r.output, r.output[n]); lose(r, n) }
	poison := func(r *trial, n int) { r.Poison(n, Forbidden); lose(r, n) }
	letter := func(n int) []byte {
		return []byte(strings.Replace(delivered(n, 0), fmt.Sprintf(`,"id":"%032x"`, 0), "", 1))
	}
	for _, c := range []struct {
		name   string
		change func(*trial)
		want   []Breach
	}{
		{"faultless", func(*trial) {}, nil},
		{"repeats in any order", func(r *trial) { r.output = append(r.output, r.output[9], r.output[3]) }, nil},
		{"one missing", func(r *trial) { lose(r, events-1) }, []Breach{Lost}},
		{"a repeat does not make up for it", func(r *trial) { r.output[7] = r.output[6] }, []Breach{Lost}},
		{"unacknowledged may come or not", func(r *trial) { r.Issue(1, 0); r.output = append(r.output, delivered(events, events)) }, nil},
		{"nor make up for it", func(r *trial) { r.Issue(1, 0); r.output[7] = delivered(events, events) }, []Breach{Lost}},
		{"never issued", func(r *trial) { r.output = append(r.output, delivered(events, events)) }, []Breach{Invented}},
		{"not an event", func(r *trial) { r.output = append(r.output, "{}\n") }, []Breach{Invented}},
		{"changed", replace(5, "2026", "2027"), []Breach{Altered, Lost}},
		{"a field added", replace(5, `,"id"`, `,"x":1,"id"`), []Breach{Altered, Lost}},
		{"cut short", replace(5, `"}`, ""), []Breach{Altered, Lost}},
		{"unfiltered", replace(asked, FilterMark, ""), []Breach{Altered, Lost}},
		{"unredacted", replace(secret, "[REDACTED]", Secret), []Breach{Leaked, Lost}},
		{"a repeat with a new id", func(r *trial) { r.output = append(r.output, delivered(4, events)) }, []Breach{NewID}},
		{"two with one id", func(r *trial) { r.output[4000] = delivered(4000, 4) }, []Breach{SharedID}},
		{"late", func(r *trial) { delay(r, 5) }, []Breach{Disordered}},
		{"late from the filter", func(r *trial) { delay(r, asked) }, []Breach{Disordered}},
		{"late from a failing filter", func(r *trial) { delay(r, asked); r.DoubtFilter() }, nil},
		{"late from a filter that failed", func(r *trial) { delay(r, asked); r.DoubtFilter()() }, nil},
		{"late past a failing filter", func(r *trial) { delay(r, asked+1); r.DoubtFilter() }, []Breach{Disordered}},
		{"poison as a dead letter", func(r *trial) { poison(r, 5); r.DeadLetters(letter(5)); r.DeadLetters(letter(5)) }, nil},
		{"poison gone", func(r *trial) { poison(r, 5) }, []Breach{Unblamed}},
		{"poison changed", func(r *trial) { poison(r, 5); r.DeadLetters(append(letter(5)[:90], '\n')) }, []Breach{Unblamed, Altered}},
		{"poison excuses no other", func(r *trial) { poison(r, 5); r.DeadLetters(letter(5)); lose(r, 6) }, []Breach{Lost}},
		{"poison damaged and reported", func(r *trial) { poison(r, 5); r.Damage([]int{5}); r.reported = 1 }, nil},
		{"a good event blamed", func(r *trial) { lose(r, 6); r.DeadLetters(letter(6)) }, []Breach{Blamed, Lost}},
		{"a good event blamed and delivered", func(r *trial) { r.DeadLetters(letter(6)) }, []Breach{Blamed}},
		{"damaged and reported", func(r *trial) { r.Damage([]int{5}); lose(r, 5); r.reported = 1 }, nil},
		{"damaged and read again", func(r *trial) { r.Damage([]int{5}); delay(r, 5) }, nil},
		{"damaged in silence", func(r *trial) { r.Damage([]int{5}); lose(r, 5) }, []Breach{Unreported}},
		{"reported, but not the damaged one", func(r *trial) { r.Damage([]int{5}); lose(r, 6); r.reported = 9 }, []Breach{Lost}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := &trial{Ledger: NewLedger(events)}
			r.Acknowledge(r.Issue(events/BlockSize, 1))
			for n := range events {
				r.output = append(r.output, delivered(n, n))
			}
			c.change(r)
			r.Receive([]byte(strings.Join(r.output, "")))
			r.Close(r.reported)
			var got []Breach
			for _, f := range r.Findings() {
				got = append(got, f.Breach)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", r.Findings(), c.want)
			}
		})
	}
}

func TestOrderIsOnlyWithinAChain(t *testing.T) {
	l := NewLedger(0)
	one, two, none := l.Issue(1, 1), l.Issue(1, 2), l.Issue(1, 0)
	var output string
	for _, n := range []int{none.First + 1, none.First, two.First, one.First} {
		output += delivered(n, n)
	}
	if highest := l.Receive([]byte(output)); highest != none.First+1 || len(l.Findings()) > 0 {
		t.Errorf("highest %d, findings %v", highest, l.Findings())
	}
}

func TestAMendedFilterMustKeepOrderAgain(t *testing.T) {
	l, asked := NewLedger(0), firstWith(`"ask"`)
	l.DoubtFilter()()
	l.Issue(events/BlockSize, 1)
	l.Receive([]byte(delivered(asked+1, 1) + delivered(asked, 2)))
	if len(l.Findings()) != 1 {
		t.Errorf("findings %v", l.Findings())
	}
}

func TestEventsMayArriveBeforeTheirAcknowledgement(t *testing.T) {
	l := NewLedger(0)
	span := l.Issue(1, 0)
	l.Receive([]byte(delivered(0, 0) + delivered(0, 0)))
	l.Acknowledge(span)
	if got, want := l.Tally(), (Tally{Acknowledged: BlockSize, Arrived: 1, Repeats: 1, Missing: BlockSize - 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestLinesAreJSONAndGiveTheirNumbers(t *testing.T) {
	for n := range events {
		if line := AppendLine(nil, n); !json.Valid(line) || !slices.Equal(Numbers(line), []int{n}) {
			t.Fatalf("event %d is %s", n, line)
		}
	}
}

func TestReceivingAllocatesNothing(t *testing.T) {
	l := NewLedger(0)
	l.Issue(1, 1)
	output := []byte(delivered(0, 0) + delivered(1, 1))
	if allocations := testing.AllocsPerRun(10, func() { l.Receive(output) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestGrowthIsToldFromWarmingUpAndSpikes(t *testing.T) {
	var level, leaking Series
	for i := range int64(400) {
		level, leaking = append(level, min(i, 90)+i%50/49*1000), append(leaking, 100+i/2)
	}
	if !level.Flat(0) || leaking.Flat(4) {
		t.Errorf("level %v, leaking %v", level.Quarters(), leaking.Quarters())
	}
}

func TestARequestFailsIfAnyOfItsEventsIsPoison(t *testing.T) {
	l := NewLedger(0)
	l.Issue(1, 0)
	l.Poison(4, ServerError)
	if with, without := l.Symptom([]byte(delivered(3, 3)+delivered(4, 4))), l.Symptom([]byte(delivered(40, 40))); with != ServerError || without != 0 {
		t.Errorf("got %v with it, and %v without", with, without)
	}
}
