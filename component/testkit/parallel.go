package testkit

import (
	"flag"
	"testing"
)

// Parallel tests here mostly wait, for timeouts and retries, so far more of them
// can run at once than there are cores. The -parallel flag still overrides this.
func init() {
	if testing.Testing() {
		testing.Init()
		_ = flag.Set("test.parallel", "32")
	}
}
