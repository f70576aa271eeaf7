package heap

import (
	"fmt"
	"os"
	"slices"
	"testing"
)

func TestOnlyUnchangedReadOnlyPagesOfTheProgramAreReleased(t *testing.T) {
	var smaps string
	for i, m := range []struct {
		mode, file      string
		anonymous, swap int
	}{
		{"r-xp", "/bin/a b", 0, 0}, {"r--p", "/bin/a b", 8, 0}, {"r--p", "/bin/a b", 0, 4}, {"rw-p", "/bin/a b", 0, 0},
		{"r--p", "/usr/bin/a b", 0, 0}, {"r--p", "", 0, 0}, {"r--p", "/bin/a b", 0, 0},
	} {
		smaps += fmt.Sprintf("%08x-%08x %s 00000000 fe:00 99      %s\nRss:  40 kB\nAnonymous:  %d kB\nSwap:  %d kB\nVmFlags: rd\n",
			(i+1)<<12, (i+2)<<12, m.mode, m.file, m.anonymous, m.swap)
	}
	if got, want := unchangedMappings(smaps, "/bin/a b"), []mapping{{0x1000, 0x2000}, {0x7000, 0x8000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestTheProgramGoesOnAfterItsPagesAreReleased(t *testing.T) {
	ReleaseProgramPages()
	program, _ := os.Executable()
	smaps, err := os.ReadFile("/proc/self/smaps")
	if len(unchangedMappings(string(smaps), program)) == 0 {
		t.Errorf("no mapping of %s was found (%v)", program, err)
	}
}
