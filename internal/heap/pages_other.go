//go:build !linux

package heap

// ReleaseProgramPages does something only on Linux.
func ReleaseProgramPages() {}
