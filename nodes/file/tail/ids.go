package tail

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/skidway/skidway/event"
)

// An event's id is made from its log's secret key, its offset and its text:
//
//	Hi  AES(offset / 64 KiB)
//	Lo  16 bits of offset % 64 KiB, then 48 bits of AES(offset, xxh3(text))
//
// So a line has the same id at every reading, two places in one log never share
// an id, and other text at the same place, as on a cloned machine, gets another.
// Without the key, an id cannot confirm a guess at redacted text. Neighbours
// share Hi and rise in Lo, which a record stores in 8 or 9 bytes instead of 17.
const placeBits = 16

// An epoch is the key for the part of a log before Until.
type epoch struct {
	Until int64    `json:"until"`
	Key   event.ID `json:"key"`
	// Version1 says that ids are Key plus the offset, as that version made them.
	Version1 bool `json:"version1,omitzero"`
}

// rekey gives the text from until on a new key. Text before it may have been
// sent already, and must keep its ids.
func (r *record) rekey(until int64, version1 bool) {
	earlier := slices.Clone(r.Epochs)
	if len(earlier) == 0 || earlier[len(earlier)-1].Until < until {
		earlier = append(earlier, epoch{until, r.Key, version1})
	}
	r.Key, r.Epochs = event.NewID(), slices.DeleteFunc(earlier, func(e epoch) bool { return e.Until <= r.Offset })
}

// An idMaker makes the ids of one log.
type idMaker struct {
	log *identity
	// The other fields hold for offsets in [from, to).
	from, to int64
	epoch    epoch
	cipher   cipher.Block
	hi       uint64
	block    [aes.BlockSize]byte
}

// id returns the id of text at offset. Extra is whatever else the file says of it.
func (m *idMaker) id(offset int64, text, extra []byte) event.ID {
	if offset < m.from || offset >= m.to {
		m.moveTo(offset)
	}
	if m.epoch.Version1 {
		return m.epoch.Key.Plus(uint64(offset))
	}
	sum := xxh3.Hash(text)
	if len(extra) > 0 {
		sum = xxh3.HashSeed(extra, sum)
	}
	digest := m.encrypt(uint64(offset), sum)
	return event.ID{Hi: m.hi, Lo: uint64(offset)<<(64-placeBits) | digest>>placeBits}
}

// idOfSpan is id for text that an assembler has gathered.
func (m *idMaker) idOfSpan(s *span, text []byte) event.ID {
	id := m.id(s.start, text, s.envelope.Time)
	if m.epoch.Version1 && !s.oneLine {
		id = id.Derive(strconv.FormatInt(s.end-s.start, 10))
	}
	return id
}

func (m *idMaker) moveTo(offset int64) {
	current, from := epoch{Until: math.MaxInt64, Key: m.log.Key}, int64(0)
	for _, e := range m.log.Epochs {
		if offset < e.Until {
			current = e
			break
		}
		from = e.Until
	}
	// No offset has its top bit set, so this input differs from those for a line.
	const forHi = 1 << 63
	if m.cipher == nil || current != m.epoch {
		key := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, current.Key.Hi), current.Key.Lo)
		m.cipher, _ = aes.NewCipher(key) // the size is right
		m.epoch = current
	}
	blockStart := offset >> placeBits << placeBits
	m.from, m.to = max(from, blockStart), min(current.Until, blockStart+1<<placeBits)
	m.hi = m.encrypt(forHi, uint64(blockStart))
}

func (m *idMaker) encrypt(a, b uint64) uint64 {
	binary.LittleEndian.PutUint64(m.block[:], a)
	binary.LittleEndian.PutUint64(m.block[8:], b)
	m.cipher.Encrypt(m.block[:], m.block[:])
	return binary.LittleEndian.Uint64(m.block[:])
}
