package tail

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/skidway/skidway/internal/durable"
)

// lockPatience lets a process that is stopping save its last offsets.
const lockPatience = 3 * time.Second

// lockState locks the state's directory until unlock: a second process would
// save offsets past lines that the first has not read. A directory that cannot
// be made is no failure here, since saving reports it and tries again.
func lockState(path string) (unlock func(), _ error) {
	_ = durable.MkdirAll(path, 0o700)
	dir, _ := os.Open(path)
	if dir == nil {
		return func() {}, nil
	}
	deadline := time.Now().Add(lockPatience)
	for !tryLock(dir) {
		if time.Now().After(deadline) {
			dir.Close()
			return nil, fmt.Errorf("the offsets in %s are in use; give each process its own --data-dir", path)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return func() { dir.Close() }, nil
}

// tryLock is false only if another has the lock. Some filesystems have none.
func tryLock(dir *os.File) bool {
	return !errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
