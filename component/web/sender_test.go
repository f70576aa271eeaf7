package web

import (
	"strings"
	"testing"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

func TestSettingsThatWouldSpoilARequestAreRefused(t *testing.T) {
	header := func(name string, value option.Secret) Posting {
		return Posting{Headers: Headers{Extra: map[string]option.Secret{name: value}}}
	}
	for _, c := range []struct {
		posting           Posting
		compression, want string
	}{
		{header("X-Key", "s3cret\r\nX-Other: 1"), "", "`headers`: the value for X-Key has a line break"},
		{header("Content-Length", "1"), "", "`headers`: Content-Length follows from the request"},
		{header("X-Key: s3cret", ""), "", "`headers`: has a name that no header can have"},
		{Posting{Headers: Headers{Token: "s3cret\n"}}, "", "`token`: the value for Authorization has a line break"},
		{Posting{Proxying: Proxying{&transport.Address{Host: "user", Path: "/s3cret@proxy"}}}, "", "`proxy`: must be like"},
		{Posting{}, "zstd", "`destinations`: unknown compression `zstd`; choose from `gzip`, `none`"},
	} {
		_, err := NewSender(Protocol{Posting: c.posting}, component.OutputEnv{Destinations: []*component.Destination{{Compression: c.compression}}})
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
