//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/skidway/skidway/internal/child"
	"github.com/skidway/skidway/test/campaign/must"
)

// A peer is the shipper under test. It must stay in the foreground as one
// process: a wrapper script has to exec it. A nil peer has used nothing.
type peer struct{ *child.Process }

func startPeer(argv []string, log *os.File) *peer {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	return &peer{must.Get(child.Start(cmd))}
}

// kill sends SIGKILL and waits for the process to go.
func (p *peer) kill() {
	if p != nil {
		p.Kill()
	}
}

func (p *peer) died() bool { return p != nil && p.HasExited() }

func (p *peer) proc(name string) []byte {
	if p == nil {
		return nil
	}
	b, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Cmd.Process.Pid, name))
	return b
}

// cpu returns user plus system seconds over all threads.
func (p *peer) cpu() float64 {
	stat := p.proc("stat")
	f := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(f) < 13 {
		return 0
	}
	utime, _ := strconv.ParseFloat(f[11], 64)
	stime, _ := strconv.ParseFloat(f[12], 64)
	return (utime + stime) / 100 // USER_HZ
}

// peakRSS returns VmHWM in MiB. It includes mapped pages of queue files.
func (p *peer) peakRSS() float64 {
	_, rest, _ := strings.Cut(string(p.proc("status")), "VmHWM:")
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

// diskUsage returns the bytes allocated to the files under dir.
func diskUsage(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		var st syscall.Stat_t
		if err == nil && d.Type().IsRegular() && syscall.Stat(path, &st) == nil {
			total += st.Blocks * 512
		}
		return nil // queue files come and go while we walk
	})
	return total
}
