//go:build !linux

package tail

import "os"

func birthOf(*os.File) int64 { return 0 }
