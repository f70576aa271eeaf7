//go:build !linux

package tail

import (
	"os"
	"time"
)

func birthOf(*os.File) int64 { return 0 }

type processes struct{}

func (*processes) writer(string, os.FileInfo, time.Time) writerState { return writerUnknown }

// There are no notices, since kqueue would take a descriptor for every file.
type notifier struct{}

func newNotifier(chan<- struct{}) (*notifier, error) { return nil, nil }

func (*notifier) add(string) error  { return nil }
func (*notifier) remove(string)     {}
func (*notifier) take(func(notice)) {}
func (*notifier) close()            {}
