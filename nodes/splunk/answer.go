package splunk

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/web"
)

// The codes in HEC's answers.
const (
	codeSuccess        = 0
	codeTokenDisabled  = 1
	codeInvalidToken   = 4
	codeBadFormat      = 6
	codeBadIndex       = 7
	codeBusy           = 9
	codeNoChannel      = 10
	codeBadChannel     = 11
	codeNoEvent        = 12
	codeBlankEvent     = 13
	codeAcksOff        = 14
	codeBadFields      = 15
	codeQueueNearFull  = 24
	codeAcksNearlyFull = 25
)

// An answer is the body of a reply from either endpoint. What it lacks is -1.
type answer struct {
	Code    int             `json:"code"`
	Invalid int             `json:"invalid-event-number"`
	AckID   json.Number     `json:"ackId"`
	Acks    map[uint64]bool `json:"acks"`

	reply *web.Reply
}

func readAnswer(reply *web.Reply) answer {
	none := answer{Code: -1, Invalid: -1, reply: reply}
	a := none
	if json.Unmarshal(reply.Body, &a) != nil {
		return none
	}
	return a
}

var errNotHEC = errors.New("the reply is not an HTTP Event Collector's; check the address, whose port is usually 8088 or 443")

// err returns nil if the events of the request were received.
func (a answer) err() error {
	err := a.reply.Err()
	if err == nil {
		if a.AckID != "" || a.Code == codeSuccess || a.Code == codeQueueNearFull || a.Code == codeAcksNearlyFull {
			return nil
		}
		return errNotHEC
	}
	remedy := remedyFor(a.Code)
	if remedy == "" {
		return err
	}
	failure, _ := errors.AsType[component.Failure](err)
	failure.Kind, failure.Err = component.Unavailable, fmt.Errorf("the collector answered with code %d: %s", a.Code, remedy)
	return failure
}

// remedyFor knows the codes that are no event's fault, though some come with a 400.
// The server's own text is not logged, since it could quote an event.
func remedyFor(code int) string {
	switch code {
	case codeTokenDisabled, codeInvalidToken:
		return "the token is disabled or unknown; check `token`"
	case codeBadIndex:
		return "the token may not write to the index; check `index`"
	case codeBusy:
		return "it is busy"
	case codeNoChannel, codeBadChannel:
		return "it does not know the channel; a load balancer must pass X-Splunk-Request-Channel, and use sticky cookies"
	case codeAcksOff:
		return "indexer acknowledgement was switched off"
	}
	return ""
}

// blamesEvent reports whether one event of the request can never be taken. An
// index that all events share is a fault of the settings instead.
func (a answer) blamesEvent(indexVaries bool) bool {
	if a.reply.Status != http.StatusBadRequest {
		return false
	}
	switch a.Code {
	case codeBadFormat, codeNoEvent, codeBlankEvent, codeBadFields:
		return a.Invalid >= 0
	case codeBadIndex:
		return indexVaries
	}
	return false
}

// A span is the events of a delivery from one up to, but not including, another.
type span struct{ from, to int }

// around cuts up a span of several events, of which the server named one as invalid.
//
// Splunk counts that event from 0 for some faults and from 1 for others, so both
// candidates go alone. It has probably kept the events before them, but gives no
// acknowledgement of that, so they go again. The rest is halved, so that many bad
// events do not have it sent over and over.
func (s span) around(invalid int) (parts []span) {
	named := s.from + min(max(invalid, 0), s.to-s.from)
	for _, end := range []int{named - 1, named, named + 1, (named + 1 + s.to) / 2, s.to} {
		end = min(end, s.to)
		if end > s.from {
			parts, s.from = append(parts, span{s.from, end}), end
		}
	}
	return parts
}
