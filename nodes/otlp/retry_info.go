package otlp

import (
	"bytes"
	"time"

	"github.com/skidway/skidway/component/web"
)

const retryInfoType = "/google.rpc.RetryInfo"

// The fields that lead from a google.rpc.Status to its delay.
const (
	codeTag    = 1<<3 | varint
	detailsTag = 3<<3 | counted

	typeURLTag = 1<<3 | counted // of an Any, as valueTag is
	delayTag   = 1<<3 | counted
	secondsTag = 1<<3 | varint
	nanosTag   = 2<<3 | varint
)

// withRetryInfo returns a status that asks the client to call again in a second.
func withRetryInfo(s web.GRPCStatus) web.GRPCStatus {
	info := appendBytes(nil, delayTag, appendNumber(nil, secondsTag, 1))
	detail := appendBytes(appendText(nil, typeURLTag, []byte("type.googleapis.com"+retryInfoType)), valueTag, info)
	s.Details = appendBytes(appendText(appendNumber(nil, codeTag, uint64(s.Code)), messageTag, []byte(s.Message)), detailsTag, detail)
	return s
}

// retryDelay reports whether a google.rpc.Status has a RetryInfo, and how long that asks to wait.
func retryDelay(status []byte) (time.Duration, bool) {
	var r reader
	for f := (field{}); r.next(&status, &f); {
		if f.tag != detailsTag || !bytes.HasSuffix(r.last(f.data, typeURLTag).data, []byte(retryInfoType)) {
			continue
		}
		delay := r.last(r.last(f.data, valueTag).data, delayTag).data
		seconds := min(max(int64(r.last(delay, secondsTag).number), 0), int64(web.MaxRetryAfter/time.Second))
		nanos := max(int32(r.last(delay, nanosTag).number), 0)
		return min(time.Duration(seconds)*time.Second+time.Duration(nanos), web.MaxRetryAfter), true
	}
	return 0, false
}
