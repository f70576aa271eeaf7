package aws

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/testkit"
)

// example has the keys of the worked examples in S3's API reference.
var example = Options{Region: "us-east-1", AccessKeyID: "AKIAIOSFODNN7EXAMPLE", SecretAccessKey: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}

func TestTheSignatureIsThatOfS3sWorkedExample(t *testing.T) {
	signer, err := example.NewSigner("s3", true)
	testkit.Must(t, err)
	signer.now = func() time.Time { return time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC) }
	const body = "Welcome to Amazon S3."
	r, err := http.NewRequest(http.MethodPut, "https://examplebucket.s3.amazonaws.com/test$file.text", strings.NewReader(body)) // never sent
	testkit.Must(t, err)
	r.Header.Set("Date", "Fri, 24 May 2013 00:00:00 GMT")
	r.Header.Set("X-Amz-Storage-Class", "REDUCED_REDUNDANCY")
	testkit.Must(t, signer.Sign(r, PayloadSHA256([]byte(body))))
	if got := r.Header.Get("Authorization"); !strings.HasSuffix(got, "Signature=98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd") {
		t.Errorf("got %s", got)
	}
	if r.URL.RequestURI() != "/test%24file.text" || r.ContentLength != int64(len(body)) {
		t.Errorf("the request is for %s, with %d bytes", r.URL.RequestURI(), r.ContentLength)
	}
}

func TestOptionsThatDoNotFitTogetherAreRefused(t *testing.T) {
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	for want, o := range map[string]Options{
		"needs a `secret_access_key`": {Region: "r", AccessKeyID: "a"},
		"needs an `access_key_id`":    {Region: "r", SessionToken: "s"},
		"keep one or the other":       {Region: "r", AccessKeyID: "a", SecretAccessKey: "s", Profile: "p"},
		"unless AWS_REGION is set":    {AccessKeyID: "a", SecretAccessKey: "s"},
	} {
		if _, err := o.NewSigner("s3", false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOnlyAmazonsOwnDomainsAreAmazons(t *testing.T) {
	for host, want := range map[string]bool{
		"search-logs.eu-west-1.es.amazonaws.com": true, "S3.Amazonaws.com.": true, "logs.aos.eu-west-1.on.aws": true,
		"amazonaws.com.example.com": false, "notamazonaws.com": false, "127.0.0.1": false,
	} {
		if IsAmazon(host) != want {
			t.Errorf("%s: want %v", host, want)
		}
	}
}
