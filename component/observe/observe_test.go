package observe

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestLogIsNeverFlooded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := New(slog.New(slog.NewTextHandler(&log, nil)))
		want := func(text string, count int) {
			t.Helper()
			if got := strings.Count(log.String(), text); got != count {
				t.Errorf("%d lines with %q, want %d:\n%s", got, text, count, &log)
			}
		}
		down := errors.New("down")
		for range 100 {
			r.Broken("disk", down, "mend it")
			r.Broken("disk", down, "mend it")
			r.Healed("disk")
			r.Warn("odd")
		}
		r.Broken("disk", down, "mend it")
		want("is failing", mostOutages)
		want("works again", mostOutages)
		want("odd", 1)
		if r.Troubles()["disk"] != "down" {
			t.Error("a fault kept out of the log is missing from the status")
		}

		time.Sleep(noticeInterval)
		r.Broken("disk", down, "mend it")
		r.Warn("odd")
		want("is failing", mostOutages+1)
		want("repeats=99", 1)
	})
}

func TestOneCauseDoesNotHideAnother(t *testing.T) {
	var log strings.Builder
	r := New(slog.New(slog.NewTextHandler(&log, nil)))
	for _, cause := range []string{"no key from port 1", "no key from port 22", "wrong key", "c", "d", "e", "wrong key"} {
		r.Warn("refused", "cause", cause)
	}
	if got := log.String(); strings.Count(got, "\n") != mostCauses || !strings.Contains(got, "wrong key") || strings.Contains(got, "port 22") {
		t.Error(got)
	}
}
