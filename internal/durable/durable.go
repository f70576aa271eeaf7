// Package durable makes changes to files and directories that survive a power cut, and
// keeps two processes from making them at once.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// NoSpace reports whether err is that of a full disk or a used-up quota.
func NoSpace(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Sync syncs a file, or a directory's entries.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// WriteFile replaces a file in one step. It writes PATH.new on the way.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	err := os.WriteFile(path+".new", data, mode)
	if err == nil {
		err = Sync(path + ".new")
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// MkdirAll is os.MkdirAll, and syncs the entry of each directory that it makes.
func MkdirAll(dir string, mode fs.FileMode) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := MkdirAll(parent, mode); err != nil {
		return err
	}
	if err := os.Mkdir(dir, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(parent)
}

// TryLock locks a file until it is closed. It is false only if another has the lock, since
// some filesystems have no locks.
func TryLock(file *os.File) bool {
	return !errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
