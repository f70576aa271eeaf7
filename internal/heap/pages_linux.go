package heap

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ReleaseProgramPages unmaps the pages of the program's own file. Starting up touches most
// of them, in components that the topology never uses. Those that are needed come back
// from the page cache, and the kernel is free to reclaim the others first.
func ReleaseProgramPages() {
	program, _ := os.Executable()
	mappings, _ := os.ReadFile("/proc/self/smaps")
	for _, m := range unchangedMappings(string(mappings), program) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED) // a refusal costs only memory
	}
}

type mapping struct{ start, end uintptr }

// unchangedMappings returns the read-only mappings of a file that have no page of their
// own. The loader of a position-independent program writes to some before it protects them.
func unchangedMappings(smaps, file string) (found []mapping) {
	var last mapping
	for line := range strings.Lines(smaps) {
		var m mapping
		var mode string
		if n, _ := fmt.Sscanf(line, "%x-%x %s", &m.start, &m.end, &mode); n == 3 {
			last = mapping{}
			if !strings.Contains(mode, "w") && strings.HasSuffix(line, " "+file+"\n") {
				last = m
			}
		}
		key, size, _ := strings.Cut(line, ":")
		if (key == "Anonymous" || key == "Swap") && strings.TrimSpace(size) != "0 kB" {
			last = mapping{}
		}
		if key == "VmFlags" && last != (mapping{}) {
			found = append(found, last)
		}
	}
	return found
}
