//go:build linux

package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/skidway/skidway/test/campaign/check"
	"github.com/skidway/skidway/test/campaign/must"
)

// The little that must be known of the journal's format, to say exactly which
// events a damaged byte belongs to.
const (
	frameMark      = "\xf5Sk\x01"
	frameHeader    = 39
	logBlock       = 32 << 10
	logBlockHeader = 11
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A frame is where a stored batch lies, and its text.
type frame struct {
	start, end int
	text       []byte
}

// findFrames returns the intact batches in b.
func findFrames(b []byte) (frames []frame) {
	le := binary.LittleEndian
	for at := 0; ; at++ {
		skip := bytes.Index(b[at:], []byte(frameMark))
		at += skip
		if skip < 0 || at+frameHeader > len(b) {
			return frames
		}
		end := at + frameHeader + int(le.Uint32(b[at+32:]))
		if end > len(b) || le.Uint32(b[at+8:]) != crc32.Checksum(b[at+frameHeader:end], castagnoli) {
			continue
		}
		record := b[at+frameHeader+int(le.Uint16(b[at+36:])) : end] // after its note
		if len(record) > 0 {
			frames = append(frames, frame{at, end, textOf(record)})
		}
	}
}

// An injury changes a file that holds these frames, and returns the range that it hurt.
type injury func(r *rand.Rand, file []byte, frames []frame) (changed []byte, from, to int)

// flipInLog spares headers, without which the checker cannot tell which events were hurt.
func flipInLog(r *rand.Rand, file []byte, frames []frame) ([]byte, int, int) {
	f := frames[len(frames)-1-r.IntN(min(len(frames), 5))]
	at := f.start + frameHeader + r.IntN(f.end-f.start-frameHeader)
	file[at+(at/(logBlock-logBlockHeader)+1)*logBlockHeader] ^= 0x55
	return file, at, at + 1
}

func scribble(r *rand.Rand, file []byte, _ []frame) ([]byte, int, int) {
	from := r.IntN(len(file))
	to := min(from+1<<r.IntN(16), len(file))
	for i := from; i < to; i++ {
		file[i] ^= byte(1 + r.IntN(255))
	}
	return file, from, to
}

func cutShort(r *rand.Rand, file []byte, _ []frame) ([]byte, int, int) {
	from := r.IntN(len(file))
	return file[:from], from, len(file)
}

// damageJournal hurts up to three files of a stopped node's journal, tells the
// ledger which events lay there, and says what it did.
func damageJournal(r *rand.Rand, dir string, ledger *check.Ledger) (done []string) {
	for range 3 {
		pattern := pick(r, "head/*.log", "head/*.log", "*.sst", "*.sst", "*.sst", "LEDGER", "head/MANIFEST*")
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		if len(paths) == 0 {
			continue
		}
		path := pick(r, paths...)
		file := must.Get(os.ReadFile(path))
		stored, hurt := file, pick[injury](r, scribble, scribble, cutShort)
		isLog := filepath.Ext(path) == ".log"
		if isLog {
			stored, hurt = nil, flipInLog
			for block := range slices.Chunk(file, logBlock) {
				stored = append(stored, block[min(logBlockHeader, len(block)):]...)
			}
		}
		frames := findFrames(stored)
		if len(file) == 0 || isLog && len(frames) == 0 {
			continue
		}
		changed, from, to := hurt(r, file, frames)
		for _, f := range frames {
			if bytes.Contains(f.text, []byte(check.Secret)) {
				ledger.Fail(check.Leaked, "the secret is in %s", path)
			}
			if f.start < to && from < f.end {
				ledger.Damage(check.Numbers(f.text))
			}
		}
		overwrite(path, changed)
		done = append(done, fmt.Sprintf("%s bytes %d-%d of %d", path, from, to, len(file)))
	}
	return done
}

// overwrite works in place, and so on a full disk.
func overwrite(path string, content []byte) {
	f := must.Get(os.OpenFile(path, os.O_WRONLY, 0))
	defer f.Close()
	must.Get(f.Write(content))
	must.Do(f.Truncate(int64(len(content))))
}
