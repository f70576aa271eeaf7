package otlp

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/skidway/skidway/component/web"
	"github.com/skidway/skidway/event"
)

// Each event gets a copy of its resource and scope. These bound the work that a
// request can so cause, to mostCopied bytes and copiesPerByte for each of its own.
const (
	mostCopied    = 256 << 20
	copiesPerByte = 64
)

var (
	errBroken = errors.New("the body is not an ExportLogsServiceRequest")
	errDeep   = fmt.Errorf("a value nests deeper than %d", event.MaxDepth-1)
	errHeavy  = &web.Failure{
		Status: http.StatusRequestEntityTooLarge,
		Text: fmt.Sprintf("resources and scopes take more than %d MiB, plus %d times the request, once each record has its copy; send fewer records at a time",
			mostCopied>>20, copiesPerByte),
	}
)

// check finds every reason to refuse a request, so that none turns up when some
// of it has been taken.
func check(request []byte) error {
	var r reader
	switch {
	case !r.shallow(request, requestSchema, 0):
		return errDeep
	case r.broken:
		return errBroken
	case r.copied(request, resourceLogsTag, 0, 2) > mostCopied+copiesPerByte*len(request):
		return errHeavy
	}
	return nil
}

// shallow reads all of a message, and reports whether its values nest no deeper
// than an event's may.
func (r *reader) shallow(message []byte, s schema, depth int) bool {
	for f := (field{}); depth < event.MaxDepth && r.next(&message, &f); {
		for i := range s {
			if m := &s[i]; m.tag == f.tag {
				inner := depth
				if &s[0] == &valueSchema[0] && m.message != nil {
					inner++
				}
				if m.message != nil && !r.shallow(f.data, *m.message, inner) {
					return false
				}
				break
			}
		}
	}
	return depth < event.MaxDepth
}

// copied adds up the bytes that the records so many levels down inherit.
func (r *reader) copied(message []byte, children tag, inherited, levels int) (total int) {
	for f := (field{}); r.next(&message, &f); {
		switch {
		case f.tag != children:
		case levels == 0:
			total += inherited
		default:
			own := len(r.last(f.data, originTag).data) + len(r.last(f.data, schemaURLTag).data)
			total += r.copied(f.data, childTag, inherited+own, levels-1)
		}
	}
	return total
}
