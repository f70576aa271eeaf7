// Package heap keeps the memory of a long-running process small.
package heap

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/skidway/skidway/internal/budget"
)

// KeepSmall lets the heap grow only a little past what is in use, unless GOGC
// says otherwise. Buffers are reused and hold no pointers, so collections are
// cheap.
func KeepSmall() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(usualPercent)
		paceCollections(usualPercent)
	}
	// Near its control group's limit, the process should collect sooner and give
	// freed memory back at once. The budget is worked out from the limit itself.
	budget.ProcessMemory()
	if limit := budget.CgroupLimit(); limit < math.MaxInt64 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 10 * 9)
	}
}
