package web

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component"
)

func TestRetryAfterTakesSecondsAndDates(t *testing.T) {
	now := time.Date(2026, 3, 4, 9, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"7": 7 * time.Second, "": 0, "-1": 0, "soon": 0, "86400": MaxRetryAfter, "99999999999999999999999": MaxRetryAfter,
		"Wed, 04 Mar 2026 09:00:30 GMT": 30 * time.Second, "Wed, 04 Mar 2026 08:00:00 GMT": 0, "Fri, 04 Mar 2050 08:00:00 GMT": MaxRetryAfter,
	} {
		if got := retryAfter(http.Header{"Retry-After": {text}}, now); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
	skewed := http.Header{"Retry-After": {"Wed, 04 Mar 2026 08:00:05 GMT"}, "Date": {"Wed, 04 Mar 2026 08:00:00 GMT"}}
	if got := retryAfter(skewed, now); got != 5*time.Second {
		t.Errorf("with the server's clock behind: got %v", got)
	}
}

func TestOnlyRepliesAboutContentBlameEvents(t *testing.T) {
	for status := 200; status < 600; status++ {
		err := (&Reply{Status: status, Body: []byte("an event's text")}).Err()
		failure, _ := errors.AsType[component.Failure](err)
		blames := failure.Kind.IsRejection()
		if (err == nil) != (status < 300) || blames != (status == 400 || status == 413 || status == 422) || err != nil && strings.Contains(err.Error(), "text") {
			t.Errorf("%d: %v", status, err)
		}
	}
}

func TestRepliesAreReadUpToALimit(t *testing.T) {
	for limit, want := range map[int]string{3: "abc", 6: "abcdef"} {
		r := ReadReply(&http.Response{Body: io.NopCloser(strings.NewReader("abcdef"))}, limit)
		if string(r.Body) != want || r.Cut != (limit < 6) {
			t.Errorf("limit %d: got %+v", limit, r)
		}
	}
}
