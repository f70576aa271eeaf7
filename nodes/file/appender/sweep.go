package appender

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/skidway/skidway/internal/async"
	"github.com/skidway/skidway/internal/durable"
)

const (
	sweepsPerKeep = 10
	longestPause  = time.Hour
	subjectKeep   = "keep"
	// mostWithdrawn is how many failed creations the ledger lists before it is rewritten.
	mostWithdrawn = 100
)

// start begins the sweeps, unless they have begun. They go on between connections,
// since a full disk ends each of those.
func (r *retention) start() {
	if r == nil || r.stop != nil {
		return
	}
	r.stop = async.Background(func(ctx context.Context) {
		for running := true; running; running = async.Sleep(ctx, min(r.keep/sweepsPerKeep, longestPause)) {
			r.report.SetFault(subjectKeep, r.sweep(ctx, time.Now().Add(-r.keep)), "old files may stay until this is fixed")
		}
	})
}

func (r *retention) close() error {
	if r == nil || r.stop == nil {
		return nil
	}
	r.stop()
	r.report.Forget(subjectKeep)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.close()
}

// sweep deletes the recorded files that were last written before limit, and drops
// from the ledger what is no longer needed.
func (r *retention) sweep(ctx context.Context, limit time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	type origin struct {
		path string
		identity
	}
	renames, anyDue, failed := map[origin]string{}, false, 0
	isDue := func(e entry) bool { return e.Kind == created && e.Written < limit.UnixMilli() }
	damaged, err := r.ledger.read(func(e entry) {
		switch e.Kind {
		case renamed:
			renames[origin{e.Path, e.identity}] = e.To
		case withdrawn:
			failed++
		}
		anyDue = anyDue || isDue(e)
	})
	if err != nil || !anyDue && len(renames) == 0 && damaged == 0 && failed <= mostWithdrawn {
		return err
	}
	if damaged > 0 {
		r.report.Counter("keep_failures").Add(int64(damaged))
		r.report.Warn("the record of created files has damaged lines, so `keep` may leave some files", "lines", damaged)
	}
	var failure error
	err = r.ledger.rewrite(func(e *entry) bool {
		if to, ok := renames[origin{e.Path, e.identity}]; ok {
			if unmoved, _ := e.at(e.Path); unmoved == nil { // a failure shows when the file is due
				e.Path = to
			}
		}
		if !isDue(*e) || ctx.Err() != nil {
			return true
		}
		done, err := r.expire(e, limit)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return false
		}
		failure = cmp.Or(failure, r.discreet(err))
		return err != nil || !done
	})
	return cmp.Or(failure, err)
}

// expire deletes e's file if its time has come. It reports whether the entry is done
// with, as it also is if the file was replaced.
func (r *retention) expire(e *entry, limit time.Time) (done bool, err error) {
	info, err := e.at(e.Path)
	if info == nil {
		return true, err
	}
	e.Written = info.ModTime().UnixMilli()
	if r.inUse[e.Path] || !info.ModTime().Before(limit) {
		return false, nil
	}
	file, err := os.OpenFile(e.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false, err
	}
	defer file.Close()
	// Another node writes under this lock, and first checks that the file is still there.
	if !durable.TryLock(file) {
		return false, nil
	}
	if ours, err := e.begins(file); err != nil || !ours {
		return true, err
	}
	if now, err := e.at(e.Path); now == nil || !now.ModTime().Equal(info.ModTime()) {
		return false, err
	}
	if err := os.Remove(e.Path); err != nil {
		return false, err
	}
	r.report.Counter("files_deleted").Add(1)
	return true, nil
}
