package external

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/skidway/skidway/component/transport"
)

const (
	socketName = "filter.sock"
	// longestSocketPath is the most that a Unix socket's address holds on every system.
	longestSocketPath = 103
)

// A privateDir holds the socket of a command that was given no address. Only
// this user can enter it and no other filter knows its name, so neither can
// another program answer for the command, nor can anyone else reach it.
type privateDir string

// newPrivateDir makes one in the first of the places where that works.
func newPrivateDir(places ...string) (privateDir, error) {
	var errs []error
	for _, place := range places {
		dir, err := makePrivateDir(place)
		if err == nil {
			return dir, nil
		}
		errs = append(errs, err)
	}
	return "", fmt.Errorf("there is no place for the command's socket (%w); set TMPDIR to a writable directory with a short path, or give an `address`", errs[0])
}

func makePrivateDir(place string) (privateDir, error) {
	place, err := filepath.Abs(place) // the command runs in another directory
	if err != nil {
		return "", err
	}
	path, err := os.MkdirTemp(place, "skidway-")
	if err != nil {
		return "", err
	}
	dir := privateDir(path)
	if len(dir.address().Path) > longestSocketPath {
		dir.remove()
		return "", fmt.Errorf("the path of %s is too long", place)
	}
	return dir, nil
}

func (d privateDir) address() transport.Address {
	return transport.Address{Scheme: "unix", Path: filepath.Join(string(d), socketName)}
}

// clear readies d for a program to bind in. Not every library replaces the file
// that a killed program left, and a cleaner of old files may have taken d itself.
func (d privateDir) clear() error {
	_ = os.Mkdir(string(d), 0o700) // it is usually there, and Lstat has the last word
	info, err := os.Lstat(string(d))
	if err != nil {
		return err
	}
	if !info.IsDir() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is no longer private; restart the node", d)
	}
	os.Remove(d.address().Path)
	return nil
}

func (d privateDir) remove() {
	os.Remove(d.address().Path)
	os.Remove(string(d))
}
