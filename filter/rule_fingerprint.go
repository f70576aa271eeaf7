package filter

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"
	"sync"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
)

type fingerprintOptions struct {
	Fields []fieldName   `key:"fields" required:"true" help:"The fields to hash. The rule does nothing if one is missing."`
	Target fieldName     `key:"target" help:"The field for the hash, in hexadecimal. The default is fingerprint, or none with as_id."`
	Key    option.Secret `key:"key" help:"Makes it an HMAC, so that nobody can find a value by hashing guesses."`
	AsID   bool          `key:"as_id" help:"Make the hash the event's id, so that a store keeps one of the events that share it."`
}

func newFingerprint(o *fingerprintOptions, env RuleEnv) (r Rule, _ error) {
	if o.Key == "" && env.self.table.Get("key") != nil {
		return r, option.At("key", errors.New("is empty; give it a long random value"))
	}
	fields := refs(o.Fields)
	r.Writes, r.revealsNothing = []event.Ref{}, true
	if o.Target != "" || !o.AsID {
		r.Writes = append(r.Writes, cmp.Or(o.Target, "fingerprint").ref())
	}
	newHash := func() any { return hmac.New(sha256.New, []byte(o.Key)) }
	if o.Key == "" {
		r.hashesOpenly, newHash = fields, func() any { return sha256.New() }
	}
	hashes, targets := &sync.Pool{New: newHash}, r.Writes
	var names [][]byte
	for _, field := range fields {
		names = append(names, append(binary.BigEndian.AppendUint32(nil, uint32(len(field.Path()))), field.Path()...))
	}
	r.Apply = func(run *Run, e event.Event) Outcome {
		// Each part has its length before it, so that no two events give the same text.
		text := run.text[:0]
		for i := range fields {
			kind, value, exists := fields[i].Get(e)
			if !exists || kind == event.Null {
				return Unchanged
			}
			text = append(binary.BigEndian.AppendUint32(append(append(text, names[i]...), byte(kind)), uint32(len(value))), value...)
		}
		h := hashes.Get().(hash.Hash)
		h.Reset()
		h.Write(text)
		sum := h.Sum(text[:0])
		hashes.Put(h)
		run.text = sum
		if o.AsID {
			e.SetID(event.ID{Hi: binary.BigEndian.Uint64(sum), Lo: binary.BigEndian.Uint64(sum[8:])})
		}
		for _, target := range targets {
			target.Set(e, run.batch.Commit(event.String, hex.AppendEncode(run.batch.Arena(), sum)))
		}
		return Changed
	}
	return r, nil
}
