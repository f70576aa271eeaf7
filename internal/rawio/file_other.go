//go:build !linux

package rawio

import "os"

// A File is an open file that is read a little at a time.
type File struct{ *os.File }

// NewFile wraps an open file.
func NewFile(file *os.File) File { return File{file} }
