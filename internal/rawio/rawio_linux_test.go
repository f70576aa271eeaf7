package rawio

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileReadsAndStatsAsAnOrdinaryOneDoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	must(t, os.WriteFile(path, []byte("0123456789"), 0o640))
	plain, err := os.Open(path)
	must(t, err)
	file := NewFile(plain)
	for offset := range int64(13) {
		for size := range 13 {
			got, want := make([]byte, size), make([]byte, size)
			n, err := file.ReadAt(got, offset)
			wantN, wantErr := plain.ReadAt(want, offset)
			if string(got[:n]) != string(want[:wantN]) || !errors.Is(err, wantErr) {
				t.Errorf("%d bytes at %d: got %q, %v; want %q, %v", size, offset, got[:n], err, want[:wantN], wantErr)
			}
		}
	}
	describe := func(info os.FileInfo, err error) []any {
		must(t, err)
		return []any{info.Name(), info.Size(), info.Mode(), info.ModTime(), info.IsDir(), info.Sys()}
	}
	if got, want := describe(file.Stat()), describe(plain.Stat()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	must(t, file.Close())
	_, readErr := file.ReadAt(make([]byte, 1), 0)
	if _, statErr := file.Stat(); readErr == nil || errors.Is(readErr, io.EOF) || statErr == nil {
		t.Errorf("a closed file gave %v and %v", readErr, statErr)
	}
}

func TestATimerSleepsUntilItsTimeOrItsClose(t *testing.T) {
	timer, err := NewTimer()
	must(t, err)
	for _, d := range []time.Duration{-1, 0, 1, time.Millisecond, 3 * time.Millisecond} {
		began := time.Now()
		timer.Sleep(d)
		if slept := time.Since(began); slept < d {
			t.Errorf("slept %v of %v", slept, d)
		}
	}
	time.AfterFunc(time.Millisecond, timer.Close)
	timer.Sleep(time.Hour)
}
