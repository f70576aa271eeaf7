// Package appender is the file output.
package appender

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

// Options are the settings of a file output.
type Options struct {
	Path         Path          `key:"path" required:"true" help:"The file to append to: a template such as \"archive/{host}-{@timestamp:%Y-%m-%d}.jsonl\"."`
	Compression  string        `key:"compression" oneof:"none,gzip,zstd" help:"How to compress. By default a path ending in .gz or .zst decides."`
	Mode         string        `key:"mode" default:"0640" help:"The permissions of new files, in octal, before the umask."`
	MaxOpenFiles int           `key:"max_open_files" default:"128" min:"1" help:"The most files kept open at once."`
	MaxFileSize  option.Size   `key:"max_file_size" min:"1KiB" help:"Start a new file rather than let one grow past this. The full one gets the time added to its name."`
	Keep         time.Duration `key:"keep" min:"1s" help:"Delete a closed file that this output created once it has not been written for this long. By default nothing is deleted."`
}

type sender struct {
	*Options
	mode      fs.FileMode
	report    *observe.Reporter
	retention *retention // nil without `keep`
}

// New returns a file sender.
func New(options *Options, env component.OutputEnv) (component.Sender, error) {
	mode, err := strconv.ParseUint(options.Mode, 8, 9)
	if err != nil || mode&0o600 != 0o600 {
		return nil, option.At("mode", errors.New(`must be permissions in quotes, such as "0640", that let the owner read and write`))
	}
	s := &sender{Options: options, mode: fs.FileMode(mode), report: env.Report}
	if options.Keep > 0 {
		s.retention = newRetention(s, env.StateDir)
	}
	return s, nil
}

// Close ends the deleting of old files.
func (s *sender) Close() error { return s.retention.close() }

func (s *sender) Traits() component.Traits {
	traits := component.Traits{Payloads: true, OneLine: true, DetectsDeadPeers: true}
	if !s.Path.fixed() {
		// A backlog is sent in large parts, so that each file opened takes many events.
		traits.BatchSize = 64 << 10
	}
	return traits
}

// PathOf makes the sender a component.FileWriter.
func (s *sender) PathOf(e event.Event) string {
	return s.Path.resolve(string(s.Path.appendName(nil, e)))
}

func (s *sender) Connect(context.Context, *component.Destination) (component.Conn, error) {
	s.retention.start()
	extension := filepath.Ext(s.Path.template.String())
	switch {
	case s.Compression == "gzip", s.Compression == "" && extension == ".gz":
		return newConn(s, newGzip()), nil
	case s.Compression == "zstd", s.Compression == "" && extension == ".zst":
		return newConn(s, newZstd()), nil
	}
	return newConn(s, nil), nil
}

// dirMode lets those who may read the files enter their directories.
func (s *sender) dirMode() fs.FileMode { return s.mode | s.mode&0o444>>2 }
