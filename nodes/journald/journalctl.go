package journald

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/child"
)

const (
	program = "journalctl"
	// export has every value as it is, unlike JSON, so a value of any size can be
	// cut as it passes. It also keeps notes such as "-- No entries --" out.
	export = "--output=export"
	// setPipeSize is F_SETPIPE_SZ, which only Linux names.
	setPipeSize, pipeSize = 1031, 1 << 20
)

// journalctl runs the program and gives its output to read. It returns when both
// have ended. If read returns anything but io.EOF, the program is killed.
func (f *follower) journalctl(ctx context.Context, read func(*os.File) error, args ...string) error {
	args = append(args, "--all", "--no-pager")
	for _, file := range f.files {
		args = append(args, "--file="+literalPath(file.path))
	}
	output, stdout, err := blockingPipe()
	if err != nil {
		return err
	}
	defer output.Close()
	stderr := &complaints{report: f.env.Report}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the node alone
	process, err := child.Start(cmd)
	stdout.Close()
	if err != nil {
		return err
	}
	if err := read(output); !errors.Is(err, io.EOF) {
		process.Kill()
		return err
	}
	<-process.Exited
	if !cmd.ProcessState.Success() {
		return fmt.Errorf("%s ended with %s%s", program, cmd.ProcessState, stderr.last)
	}
	return nil
}

// blockingPipe is os.Pipe outside Go's poller, which would wake at each of
// journalctl's small writes even while nothing reads.
func blockingPipe() (r, w *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var ends [2]int
	if err := syscall.Pipe(ends[:]); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	_, _ = unix.FcntlInt(uintptr(ends[0]), setPipeSize, pipeSize) // a small pipe only costs more reads
	return os.NewFile(uintptr(ends[0]), program), os.NewFile(uintptr(ends[1]), program), nil
}

// complaints logs journalctl's stderr, where it names the files that it cannot read.
type complaints struct {
	report *observe.Reporter
	// last may be read once the process has exited, which waits for every Write.
	last string
}

func (c *complaints) Write(text []byte) (int, error) {
	const longest = 500
	if line := bytes.Join(bytes.Fields(text[:min(len(text), longest)]), []byte(" ")); len(line) > 0 {
		c.last = ": " + string(line)
		c.report.Warn("journalctl reported a problem", "cause", string(line))
	}
	return len(text), nil
}

// firstCursor returns the cursor of the first entry that journalctl prints, or the
// zero cursor if it prints none.
func (f *follower) firstCursor(ctx context.Context, args ...string) (c cursor, err error) {
	err = f.journalctl(ctx, func(output *os.File) error {
		entries := newEntryReader(output, 0)
		err := entries.next()
		if err == nil {
			c = entries.cursor
		}
		return err
	}, append(args, export)...)
	return c, err
}

// checkAccess lets journalctl say, for the log, that it finds no files or may read
// only some. It keeps that to itself when it exports.
func (f *follower) checkAccess(ctx context.Context) error {
	return f.journalctl(ctx, func(output *os.File) error {
		_, err := io.Copy(io.Discard, output)
		return cmp.Or(err, io.EOF)
	}, "--lines=0")
}

// literalPath keeps journalctl from reading a file's name as a pattern.
func literalPath(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`).Replace(path)
}
