// Package version says which build this is.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// Version overrides what the build recorded. Set it with
// -ldflags "-X github.com/skidway/skidway/internal/version.Version=v1.2.3".
var Version string

// Number returns the version by itself.
func Number() string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(Version, recorded, "(devel)")
}

// Long returns the version with the compiler and platform.
func Long() string {
	return fmt.Sprintf("%s (%s, %s/%s)", Number(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
