package splunk

import (
	"strconv"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/format"
	"github.com/skidway/skidway/component/wellknown"
	"github.com/skidway/skidway/event"
)

// An encoder wraps payloads in HEC's objects.
type encoder struct {
	*sender
	body, value []byte
}

// encode returns the body for a span of d's events, which is valid until the next call.
func (enc *encoder) encode(d component.Delivery, events span) []byte {
	dst, batch := enc.body[:0], d.Batch()
	for i := events.from; i < events.to; i++ {
		e := batch.At(i)
		dst = appendTime(append(dst, '{'), e)
		dst = appendText(dst, `"host":`, wellknown.OriginHost(e))
		dst = appendText(dst, `"index":`, enc.fill(enc.Index, e))
		dst = appendText(dst, `"source":`, enc.fill(enc.Source, e))
		dst = appendText(dst, `"sourcetype":`, enc.fill(enc.SourceType, e))
		dst = append(dst, `"event":`...)
		if enc.isJSON {
			dst = append(dst, d.Payload(i)...)
		} else {
			dst = event.AppendQuoted(dst, d.Payload(i))
		}
		dst = append(dst, "}\n"...)
	}
	enc.body = dst
	return dst
}

func (enc *encoder) fill(t *format.Template, e event.Event) []byte {
	if t == nil || !t.Fits(e) {
		return nil
	}
	enc.value = t.Append(enc.value[:0], e, nil)
	return enc.value
}

func appendText(dst []byte, key string, text []byte) []byte {
	if len(text) == 0 {
		return dst
	}
	return append(event.AppendQuoted(append(dst, key...), text), ',')
}

// appendTime appends seconds with six decimals. HEC takes no time before 1970.
func appendTime(dst []byte, e event.Event) []byte {
	t, ok := wellknown.Time(e)
	if !ok || t.Unix() < 0 {
		return dst
	}
	dst = strconv.AppendInt(append(dst, `"time":`...), t.Unix(), 10)
	point := len(dst)
	dst = strconv.AppendInt(dst, 1e6+int64(t.Nanosecond()/1e3), 10) // the leading 1 keeps the zeros
	dst[point] = '.'
	return append(dst, ',')
}
