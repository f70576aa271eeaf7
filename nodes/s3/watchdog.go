package s3

import (
	"context"
	"io"
	"time"
)

// A watchdog ends a request that makes no progress.
type watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

func newWatchdog(ctx context.Context, patience time.Duration) *watchdog {
	ctx, cancel := context.WithCancelCause(ctx)
	return &watchdog{ctx, cancel, time.AfterFunc(patience, func() { cancel(errSilent) }), patience}
}

func (w *watchdog) restart() { w.timer.Reset(w.patience) }
func (w *watchdog) pause()   { w.timer.Stop() }

func (w *watchdog) end() {
	w.pause()
	w.cancel(nil)
}

// A requestBody takes each read as a sign that the bytes before it have been sent.
type requestBody struct {
	from  io.Reader
	watch *watchdog
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.watch.restart()
	return b.from.Read(p)
}

// A responseBody is watched only during a read, since its reader may pause.
type responseBody struct {
	from  io.ReadCloser
	watch *watchdog
}

func (b *responseBody) Read(p []byte) (int, error) {
	b.watch.restart()
	defer b.watch.pause()
	return b.from.Read(p)
}

func (b *responseBody) Close() error {
	defer b.watch.end()
	return b.from.Close()
}
