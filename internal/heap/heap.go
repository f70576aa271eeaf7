// Package heap sets the garbage collector up for a long-running process.
package heap

import (
	"os"
	"runtime/debug"
)

// KeepSmall lets the heap grow only a little past what is in use, unless GOGC
// says otherwise. Buffers are reused and hold no pointers, so collections are
// cheap.
func KeepSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
}
