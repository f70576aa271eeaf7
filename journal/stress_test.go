package journal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"
)

func TestWritersReaderAndScansAtOnce(t *testing.T) {
	const writers, each = 4, 400
	o, _ := measured(t)
	o.Retain = time.Hour
	j := open(t, o)
	ctx, cancel := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer cancel()
	for w := range writers {
		others.Go(func() {
			for i := range each {
				if _, err := start(ctx, j, Record{Count: 2, Priority: 1 + w%3, Data: payload(w*each+i, 100+i*37%20_000), SyncMayWait: i%50 > 0}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	others.Go(func() {
		for ctx.Err() == nil {
			err := j.Scan(ctx, func(r Record, _ bool) error {
				if r.Seq%50 != 0 {
					return nil
				}
				return j.Rewrite(r.Seq, r.Data[:24], 1)
			})
			if err != nil && ctx.Err() == nil {
				t.Error(err)
			}
			j.Stats()
			time.Sleep(time.Millisecond)
		}
	})

	var got [writers]int
	for n := range writers * each {
		r := next(t, j)
		if n%97 == 0 {
			j.Rewind()
			r = next(t, j)
		}
		id := idOf(t, r)
		equal(t, "place in its writer's order", id%each, got[id/each])
		got[id/each]++
		j.Ack(r.Seq)
	}
	must(t, j.Drained(ctx))
	equal(t, "events waiting", j.Stats().Events, 0)
}

const victimEnv = "JOURNAL_TEST_VICTIM"

// victim writes numbered records until it is killed, printing each that is synced.
func victim(t *testing.T, o Options, from int) {
	j := open(t, o)
	for id := from; ; id++ {
		must(t, Write(t.Context(), []Entry{{j, record(id, 5000)}}, func(err error) {
			if err == nil {
				fmt.Println(id)
			}
		}))
	}
}

func TestKilledProcessLosesNothingAcknowledged(t *testing.T) {
	o := Options{Dir: os.Getenv(victimEnv), SegmentSize: minSegmentSize, BufferSize: 5}
	if o.Dir != "" {
		from, err := strconv.Atoi(os.Getenv(victimEnv + "_FROM"))
		must(t, err)
		victim(t, o, from)
	}
	o.Dir = t.TempDir()
	acknowledged := map[int]bool{}
	for round := range 6 {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), victimEnv+"="+o.Dir, fmt.Sprint(victimEnv, "_FROM=", round*1_000_000))
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		n := 0
		for lines := bufio.NewScanner(out); lines.Scan(); n++ {
			id, err := strconv.Atoi(lines.Text())
			must(t, err)
			acknowledged[id] = true
			if n == 20+round*7 {
				if _, err := Open(o); !errors.Is(err, ErrLocked) {
					t.Errorf("opening the other process's journal: %v", err)
				}
				must(t, cmd.Process.Kill())
			}
		}
		if err := cmd.Wait(); n <= 20 {
			t.Fatalf("the writer ended by itself: %v", err)
		}
	}
	for _, id := range drain(t, open(t, o)) {
		delete(acknowledged, id)
	}
	equal(t, "records lost", len(acknowledged), 0)
}
