package web

import (
	"bytes"
	"mime"
	"net/http"
	"net/url"
	"strings"
)

const mostRedirects = 5

// movedTo returns where the destination itself says that it now is, or nil.
//
// That is a 308 within the same server, or a 307 that only adds or drops a final
// slash, as web frameworks send. Any other 307 is how a proxy asks for a login,
// and what answers there is not the destination.
func movedTo(response *http.Response) *url.URL {
	from := response.Request.URL
	to, err := response.Location()
	if err != nil || to.Scheme != from.Scheme || !strings.EqualFold(to.Host, from.Host) {
		return nil
	}
	slashOnly := to.Path != from.Path && strings.TrimSuffix(to.Path, "/") == strings.TrimSuffix(from.Path, "/")
	if response.StatusCode == http.StatusPermanentRedirect || response.StatusCode == http.StatusTemporaryRedirect && slashOnly {
		return to
	}
	return nil
}

// describeRedirect names a redirect's target for the log, or returns "" if the
// response is none. It leaves out what may repeat a secret of the address.
func describeRedirect(response *http.Response) string {
	if response.StatusCode/100 != 3 {
		return ""
	}
	to, err := response.Location()
	if err != nil {
		return "nowhere"
	}
	const longest = 100
	path := to.EscapedPath()
	for part := range strings.SplitSeq(response.Request.URL.EscapedPath(), "/") {
		if len(part) >= shortestSecret {
			path = strings.ReplaceAll(path, part, "...")
		}
	}
	target := to.Scheme + "://" + to.Host + path
	return target[:min(len(target), longest)]
}

// shortestSecret is the length below which a part of a path is only a word.
const shortestSecret = 6

// isPage reports whether the reply is meant for a person, and not for a program.
func (r *Reply) isPage() bool {
	const longestWord = len("accepted")
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	text := bytes.TrimSpace(r.Body)
	isData := strings.HasSuffix(media, "json") || strings.HasSuffix(media, "protobuf")
	return !isData && (len(text) > longestWord || bytes.ContainsRune(text, '<'))
}
