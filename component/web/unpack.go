package web

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"sync"
	"weak"

	"github.com/klauspost/compress/gzip"
)

var errOverflow = errors.New("the body inflates past the limit")

// An unpacker makes one slice of a body's pages.
type unpacker struct {
	data     []byte
	inflater gzip.Reader
}

// unpack returns the body, which is good until the unpacker is used again.
func (u *unpacker) unpack(body *body, packed bool, limit int) ([]byte, error) {
	if !packed || body.size == 0 {
		u.reserve(body.size)
		return body.appendTo(u.data), nil
	}
	// The trailer is wrong if there are several gzip members, or if it lies.
	expected := min(inflatedSize(body), limit)
	data, err := u.inflate(body, expected)
	if errors.Is(err, errOverflow) && expected < limit {
		return u.inflate(body, limit)
	}
	return data, err
}

// inflate sizes its buffer once, since growing by doubles would take three times
// as much memory.
func (u *unpacker) inflate(body *body, limit int) ([]byte, error) {
	u.reserve(limit + 1 + bytes.MinRead)
	data := bytes.NewBuffer(u.data)
	err := u.inflater.Reset(body.reader())
	if err == nil {
		_, err = data.ReadFrom(io.LimitReader(&u.inflater, int64(limit)+1))
	}
	switch {
	case err != nil:
		return nil, &Failure{http.StatusBadRequest, "the body is not valid gzip"}
	case data.Len() > limit:
		return nil, errOverflow
	}
	return data.Bytes(), nil
}

// reserve leaves a little to spare, so that bodies of about one size share a buffer.
func (u *unpacker) reserve(size int) {
	if cap(u.data) < size {
		u.data = nil // so that a collection which the next line starts can free it
		u.data = make([]byte, 0, size+min(size/4, smallBody))
	}
}

// inflatedSize returns the length that a gzip body's last four bytes state.
func inflatedSize(body *body) int {
	var trailer [4]byte
	start := body.size - len(trailer)
	if start < 0 {
		return 0
	}
	for i := range trailer {
		trailer[i] = body.pages[(start+i)/pageSize][(start+i)%pageSize]
	}
	return int(min(binary.LittleEndian.Uint32(trailer[:]), 1<<30))
}

// unpackers keeps idle unpackers until the next garbage collection. A sync.Pool
// would keep one for each core, which is too much at the size of a large body.
type unpackers struct {
	mu   sync.Mutex
	idle []weak.Pointer[unpacker]
}

func (p *unpackers) get() *unpacker {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		u := p.idle[len(p.idle)-1].Value()
		p.idle = p.idle[:len(p.idle)-1]
		if u != nil {
			return u
		}
	}
	return new(unpacker)
}

func (p *unpackers) put(u *unpacker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, weak.Make(u))
}
