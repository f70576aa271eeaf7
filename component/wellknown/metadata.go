package wellknown

import (
	"bytes"

	"github.com/skidway/skidway/event"
)

// IsMetadata reports whether a top-level field with this name belongs to
// @metadata: it is that object, or a flat key that is read as a member of it.
func IsMetadata(name []byte) bool {
	rest, ok := bytes.CutPrefix(name, []byte("@metadata"))
	return ok && (len(rest) == 0 || rest[0] == '.')
}

// HasMetadata reports whether any event of b may have metadata. It looks only
// at the batch's names.
func HasMetadata(b *event.Batch) bool {
	for k := range event.Key(b.Keys()) {
		if IsMetadata(b.KeyName(k)) {
			return true
		}
	}
	return false
}

// AppendJSON appends e as JSON without its metadata. It only reads.
func AppendJSON(dst []byte, e event.Event) []byte {
	isMetadata := func(f event.Field) bool { return IsMetadata(e.Batch().KeyName(f.Key)) }
	return e.AppendJSONWithout(dst, isMetadata)
}
