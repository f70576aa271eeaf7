//go:build !linux

package appender

import (
	"errors"
	"os"
)

// openFilesystem returns nil, since only Linux can sync one filesystem and report a failure.
func openFilesystem(*target) *os.File { return nil }

func syncFilesystem(*os.File) error { return errors.ErrUnsupported }
