package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"
)

// A frame is a record as stored. It can be found and checked without the file
// around it, which is what makes salvage possible:
//
//	mark(4) headerCRC(4) bodyCRC(4) seq(8) time(8) count(4) dataLen(4) noteLen(2) priority(1) note data
//
// The header has its own checksum so that a damaged body can be counted.
const frameHeader = 39

var (
	frameMark = []byte{0xf5, 'S', 'k', formatVersion}
	// commitMark comes before each commit's first frame in a log. It shows that
	// all earlier frames had been synced.
	commitMark = []byte{0xf5, 'S', 'k', 'c'}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

var errBadFrame = errors.New("a record fails its checksum")

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

func frameSize(r *Record) int { return frameHeader + len(r.Note) + r.dataSize() }

// appendFrameStart appends all of a frame but its data.
func appendFrameStart(b []byte, r *Record) []byte {
	start := len(b)
	b = append(append(b, make([]byte, frameHeader)...), r.Note...)
	header := b[start:]
	copy(header, frameMark)
	le.PutUint64(header[12:], r.Seq)
	le.PutUint64(header[20:], uint64(r.Time.UnixNano()))
	le.PutUint32(header[28:], uint32(r.Count))
	le.PutUint32(header[32:], uint32(len(r.Data)))
	le.PutUint16(header[36:], uint16(len(r.Note)))
	header[38] = byte(r.Priority)
	le.PutUint32(header[8:], crc32.Update(checksum(header[frameHeader:]), castagnoli, r.Data))
	le.PutUint32(header[4:], checksum(header[8:frameHeader]))
	return b
}

func appendFrame(b []byte, r *Record) []byte { return append(appendFrameStart(b, r), r.Data...) }

// parseFrame reads the frame that b starts with; Data points into b. The size
// is 0 if the header is bad. If only the body is, r is filled from the header.
func parseFrame(b []byte) (r Record, size int, intact bool) {
	if len(b) < frameHeader || !bytes.HasPrefix(b, frameMark) || le.Uint32(b[4:]) != checksum(b[8:frameHeader]) {
		return r, 0, false
	}
	r = Record{
		Seq:      le.Uint64(b[12:]),
		Time:     time.Unix(0, int64(le.Uint64(b[20:]))),
		Count:    int(le.Uint32(b[28:])),
		Priority: int(b[38]),
	}
	dataLen := le.Uint32(b[32:])
	if dataLen > largestRecord || !validPriority(r.Priority) {
		return Record{}, 0, false
	}
	noteEnd := frameHeader + int(le.Uint16(b[36:]))
	size = noteEnd + int(dataLen)
	if size > len(b) || le.Uint32(b[8:]) != checksum(b[frameHeader:size]) {
		return r, min(size, len(b)), false
	}
	r.Note, r.Data = string(b[frameHeader:noteEnd]), b[noteEnd:size:size]
	return r, size, true
}

// A frameScan is the frames that were found in some bytes.
type frameScan struct {
	intact  []Record
	broken  []Record // headers whose body is damaged
	commits []Record // the frames that follow a commitMark
	end     int      // where the last intact frame ends
	first   uint64   // the seq of the first, intact or broken
	torn    bool     // there is a mark without a header after the last frame
}

// scanFrames picks the frames out of b, whatever lies between them.
func scanFrames(b []byte) frameScan {
	var found frameScan
	for at := 0; ; {
		skip := bytes.Index(b[at:], frameMark)
		if skip < 0 {
			return found
		}
		r, size, intact := parseFrame(b[at+skip:])
		if size > 0 && bytes.Contains(b[at:at+skip], commitMark) {
			found.commits = append(found.commits, r)
		}
		at += skip + max(size, 1)
		found.first, found.torn = cmp.Or(found.first, r.Seq), size == 0
		if intact {
			found.intact, found.end = append(found.intact, r), at
		} else if size > 0 {
			found.broken = append(found.broken, r)
		}
	}
}
