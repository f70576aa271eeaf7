package tail

import (
	"bytes"
	"errors"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/skidway/skidway/component/frame"
	"github.com/skidway/skidway/component/option"
)

// An Encoding is a character encoding, named as on the web.
type Encoding struct {
	charset encoding.Encoding // nil for UTF-8
	// newline is set if it is not the byte 0A.
	newline string
}

var (
	utf16LE = Encoding{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "\n\x00"}
	utf16BE = Encoding{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "\x00\n"}
)

// UnmarshalOption reads the encoding's name from a settings file.
func (e *Encoding) UnmarshalOption(n *option.Node) error {
	charset, err := htmlindex.Get(n.Text)
	if err != nil || charset == encoding.Replacement {
		return errors.New(`must be an encoding such as "utf-8", "utf-16le", "windows-1252", "latin1" or "shift_jis"`)
	}
	switch name, _ := htmlindex.Name(charset); name {
	case "utf-8":
		*e = Encoding{}
	case "utf-16le":
		*e = utf16LE
	case "utf-16be":
		*e = utf16BE
	default:
		*e = Encoding{charset: charset}
	}
	return nil
}

// wide reports whether it is UTF-16.
func (e Encoding) wide() bool { return e.newline != "" }

// forHead returns the encoding of a file that starts with head.
func (e Encoding) forHead(head []byte) Encoding {
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		return utf16LE
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		return utf16BE
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return Encoding{}
	}
	return e
}

// A splitter cuts a file's bytes into lines, as frame.Splitter does.
type splitter interface {
	Push(chunk []byte)
	Next() (frame.Record, bool)
	Flush() (frame.Record, bool)
	Reset(offset int64)
	Offset() int64
	Pending() int64
}

// newSplitter returns one whose lines are UTF-8, and whose offsets are the file's.
func (e Encoding) newSplitter(limit int) splitter {
	if e.charset == nil {
		return frame.NewSplitter(frame.Line, limit)
	}
	// Text can shrink to half, and must still be seen to be too long.
	limit = 2*limit + 8
	if e.wide() {
		return decoding{&wideSplitter{newline: e.newline, limit: limit}, e.charset.NewDecoder()}
	}
	return decoding{frame.NewSplitter(frame.Line, limit), e.charset.NewDecoder()}
}

type decoding struct {
	splitter
	decoder *encoding.Decoder
}

func (d decoding) Next() (frame.Record, bool)  { return d.decode(d.splitter.Next()) }
func (d decoding) Flush() (frame.Record, bool) { return d.decode(d.splitter.Flush()) }

func (d decoding) decode(r frame.Record, ok bool) (frame.Record, bool) {
	if ok {
		r.Data, _ = d.decoder.Bytes(r.Data) // bad bytes become U+FFFD, not errors
		r.Data = bytes.TrimSuffix(r.Data, []byte("\r"))
		if r.Start == 0 {
			r.Data = bytes.TrimPrefix(r.Data, []byte("\ufeff"))
		}
	}
	return r, ok
}

// A wideSplitter finds the lines of UTF-16, where 0A is part of many characters.
type wideSplitter struct {
	newline     string
	limit       int
	chunk, held []byte
	start, seen int64
	previous    byte
}

func (s *wideSplitter) Push(chunk []byte)  { s.chunk = chunk }
func (s *wideSplitter) Reset(offset int64) { s.chunk, s.held, s.start, s.seen = nil, nil, offset, 0 }
func (s *wideSplitter) Offset() int64      { return s.start }
func (s *wideSplitter) Pending() int64     { return s.seen }

func (s *wideSplitter) Next() (frame.Record, bool) {
	for i, c := range s.chunk {
		s.seen++
		if len(s.held) < s.limit {
			s.held = append(s.held, c)
		}
		if (s.start+s.seen)%2 == 0 && s.previous == s.newline[0] && c == s.newline[1] {
			s.chunk, s.previous = s.chunk[i+1:], c
			s.held = s.held[:max(0, min(int64(len(s.held)), s.seen-2))]
			return s.Flush()
		}
		s.previous = c
	}
	s.chunk = nil
	return frame.Record{}, false
}

func (s *wideSplitter) Flush() (frame.Record, bool) {
	r := frame.Record{Data: s.held, Start: s.start, End: s.start + s.seen}
	if s.start%2 == 1 && len(r.Data) > 0 { // the rest of a character that was cut
		r.Data = r.Data[1:]
	}
	s.held, s.start, s.seen = nil, r.End, 0
	return r, r.End > r.Start
}
