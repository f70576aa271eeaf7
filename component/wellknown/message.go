package wellknown

import "github.com/skidway/skidway/event"

var (
	// otherMessageFields are where OTLP, logging libraries and systemd's journal
	// put the text of an event.
	otherMessageFields = event.NewAlternatives("body", "msg", "MESSAGE")
	// wholeRequestFields hold a request line that could not be taken apart.
	wholeRequestFields = event.NewAlternatives("request")

	// requestFields hold the parts of an HTTP request, by the access parser's
	// names and by those of ECS.
	requestFields = [...]struct{ method, path, protocol, status *event.Alternatives }{
		{event.NewAlternatives("method"), event.NewAlternatives("path"), event.NewAlternatives("protocol"), event.NewAlternatives("status")},
		{event.NewAlternatives("http.request.method"), event.NewAlternatives("url.original", "url.path"), event.NewAlternatives(), event.NewAlternatives("http.response.status_code")},
	}
)

// Message returns the text of e's message, and whether it has one. An empty
// message is a message; a null is none.
func Message(e event.Event) ([]byte, bool) {
	v, ok := e.Get(event.Message)
	if !ok || v.Kind == event.Null {
		return nil, false
	}
	return e.Batch().Bytes(v), true
}

// AppendSummary appends a line to stand for an event that has no message, where
// its fields are sent too: its text under another name, or its HTTP request. It
// appends nothing if the event has neither.
func AppendSummary(dst []byte, e event.Event) []byte {
	if text := FirstText(e, otherMessageFields); text != nil {
		return append(dst, text...)
	}
	for _, f := range requestFields {
		method, path := FirstText(e, f.method), FirstText(e, f.path)
		if method == nil || path == nil {
			continue
		}
		dst = append(dst, method...)
		for _, part := range [...][]byte{path, FirstText(e, f.protocol), FirstText(e, f.status)} {
			if part != nil {
				dst = append(append(dst, ' '), part...)
			}
		}
		return dst
	}
	return append(dst, FirstText(e, wholeRequestFields)...)
}
