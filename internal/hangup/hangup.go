// Package hangup catches SIGHUP as the program loads. It imports next to
// nothing, so that this happens before other packages' slow initialisation, in
// which the signal would end the process.
package hangup

import (
	"os"
	"os/signal"
	"syscall"
)

// Signals receives SIGHUP, until Release.
var Signals = make(chan os.Signal, 1)

func init() { signal.Notify(Signals, syscall.SIGHUP) }

// Release lets SIGHUP end the process again.
func Release() { signal.Stop(Signals) }
