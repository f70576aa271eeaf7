package opensearch_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/nodes/opensearch"
)

// isSigned checks a request as AWS's documents describe it, without their library.
func isSigned(r *http.Request, body []byte, service string) bool {
	_, names, _ := strings.Cut(r.Header.Get("Authorization"), "SignedHeaders=")
	names, signature, _ := strings.Cut(names, ", Signature=")
	r.Header.Set("Host", r.Host)
	headers := ""
	for name := range strings.SplitSeq(names, ";") {
		headers += name + ":" + r.Header.Get(name) + "\n"
	}
	digest, stamp := fmt.Sprintf("%x", sha256.Sum256(body)), r.Header.Get("X-Amz-Date")
	canonical := strings.Join([]string{r.Method, r.URL.Path, r.URL.Query().Encode(), headers, names, digest}, "\n")
	scope := []string{strings.Split(stamp, "T")[0], "eu-west-1", service, "aws4_request"}
	key := []byte("AWS4" + private)
	for _, part := range append(scope, fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", stamp, strings.Join(scope, "/"), sha256.Sum256([]byte(canonical)))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return signature == fmt.Sprintf("%x", key) && r.Header.Get("X-Amz-Content-Sha256") == digest &&
		strings.Contains(names, "x-amz-security-token") && !strings.Contains(names, "content-length")
}

const awsKeys = `region = "eu-west-1", access_key_id = "id", secret_access_key = "` + private + `", session_token = "session"`

func TestRequestsAreSignedForAWS(t *testing.T) {
	for service, compression := range map[string]string{"es": "none", "aoss": "gzip"} {
		f := (&fake{gate: func(w http.ResponseWriter, r *http.Request) bool {
			body, _ := io.ReadAll(r.Body) // a short one fails the check
			r.Body = io.NopCloser(bytes.NewReader(body))
			if !isSigned(r, body, service) {
				t.Errorf("%s: the signature is wrong: %v", service, r.Header)
			}
			return false
		}}).start(t)
		node := f.node(t, fmt.Sprintf("compression = %q\naws = { service = %q, %s }", compression, service, awsKeys))
		node.Feed("in", nodetest.Numbered(0, 3)...)
		wantSettled(t, node, f, 3, 0)
	}
}

func TestAWSTakesThePlaceOfOtherLogins(t *testing.T) {
	err := nodetest.New(t, topology("http://127.0.0.1:9200", "user = 'ann'\naws = { "+awsKeys+" }"), opensearch.Output).Start()
	if err == nil || !strings.Contains(err.Error(), "keep one or the other") {
		t.Errorf("got %v", err)
	}
}
