//go:build linux

package main

import (
	"bytes"
	"encoding/binary"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/skidway/skidway/test/campaign/must"
)

// This file reads records as docs/wire-format.md describes them, without Skidway's own code.

var unzstd, _ = zstd.NewReader(nil) // only an option can fail

// textOf returns some text that holds every value of a record.
func textOf(data []byte) []byte {
	var record struct {
		Version, Codec, Count, Size int
		Packed                      []byte
	}
	must.Do(msgpack.Unmarshal(data, &record))
	_, lengthSize := binary.Uvarint(record.Packed)
	body := record.Packed[lengthSize:]
	switch [2]int{record.Version, record.Codec} {
	case [2]int{1, 1}:
		return must.Get(s2.Decode(nil, record.Packed))
	case [2]int{2, 0}: // it is not compressed
	case [2]int{2, 2}:
		body = must.Get(unzstd.DecodeAll(body, nil))
	default:
		must.Failf("the checker cannot read a record of version %d with codec %d", record.Version, record.Codec)
	}
	return (&compactBody{body}).text(record.Count)
}

// A compactBody is the unread part of an intact record of version 2.
type compactBody struct{ rest []byte }

// text returns each key's distinct values, a line each.
func (b *compactBody) text(events int) (text []byte) {
	keys := b.column(b.varint())
	eventsWith := make([]int, len(keys))
	for _, shape := range b.column(events) {
		for fields := (&compactBody{shape}); len(fields.rest) > 0; {
			eventsWith[fields.varint()/8]++
		}
	}
	b.column(events)
	b.rest = b.rest[8*events:]
	for _, count := range eventsWith {
		_, distinct := b.references(count)
		values := make([][]byte, distinct)
		if pieces := b.varint(); pieces == 1 {
			values = b.values(distinct)
		} else {
			for range pieces {
				for i, piece := range b.column(distinct) {
					values[i] = append(values[i], piece...)
				}
			}
		}
		text = append(append(text, bytes.Join(values, []byte("\n"))...), '\n')
	}
	return text
}

func (b *compactBody) varint() int {
	n, size := binary.Uvarint(b.rest)
	b.rest = b.rest[size:]
	return int(n)
}

// references returns the number of each value of a column among its distinct ones.
func (b *compactBody) references(count int) (numbers []int, distinct int) {
	for i := range count {
		switch reference := b.varint(); reference {
		case 0:
			numbers, distinct = append(numbers, distinct), distinct+1
		case 1:
			numbers = append(numbers, numbers[i-1])
		default:
			numbers = append(numbers, reference-2)
		}
	}
	return numbers, distinct
}

func (b *compactBody) values(count int) (values [][]byte) {
	for range count {
		var value []byte
		value, b.rest, _ = bytes.Cut(b.rest, []byte{0xff})
		value = bytes.ReplaceAll(value, []byte{0xfe, 1}, []byte{0xff})
		values = append(values, bytes.ReplaceAll(value, []byte{0xfe, 0}, []byte{0xfe}))
	}
	return values
}

func (b *compactBody) column(count int) (values [][]byte) {
	numbers, distinct := b.references(count)
	each := b.values(distinct)
	for _, number := range numbers {
		values = append(values, each[number])
	}
	return values
}
