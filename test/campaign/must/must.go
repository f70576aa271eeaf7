// Package must is for the campaign and the benchmarks, where any error of their own ends
// the run. A failure unwinds to Try, so that deferred calls still end processes and
// remove files. Only a goroutine that is inside Try may fail.
package must

import "fmt"

type failure struct{ error }

// Try calls f, and returns what it failed with.
func Try(f func()) (err error) {
	defer func() {
		cause := recover()
		if failed, ok := cause.(failure); ok {
			err = failed.error
		} else if cause != nil {
			panic(cause)
		}
	}()
	f()
	return nil
}

// Do fails unless err is nil.
func Do(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Get is Do for a call that also returns a value.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Failf fails with this message.
func Failf(format string, args ...any) { Do(fmt.Errorf(format, args...)) }
