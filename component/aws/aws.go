// Package aws signs HTTP requests with AWS Signature Version 4.
package aws

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
)

// compatibleRegion is what servers that only imitate AWS expect by default.
const compatibleRegion = "us-east-1"

// Options say where requests go, and who signs them.
type Options struct {
	Region          string        `key:"region" help:"The AWS region. The default is AWS_REGION or AWS_DEFAULT_REGION, or us-east-1 for a server that is not Amazon's."`
	AccessKeyID     string        `key:"access_key_id" help:"The access key. Without one, credentials come from the environment, a profile, a web identity, or the container's or instance's role."`
	SecretAccessKey option.Secret `key:"secret_access_key" help:"That key's secret."`
	SessionToken    option.Secret `key:"session_token" help:"The session token of a temporary key."`
	Profile         string        `key:"profile" help:"The profile in AWS's shared files to take credentials from."`
}

func (o Options) check() error {
	switch {
	case o.AccessKeyID != "" && o.SecretAccessKey == "":
		return option.At("access_key_id", errors.New("needs a `secret_access_key`"))
	case o.AccessKeyID == "" && o.SecretAccessKey != "":
		return option.At("secret_access_key", errors.New("needs an `access_key_id`"))
	case o.AccessKeyID == "" && o.SessionToken != "":
		return option.At("session_token", errors.New("needs an `access_key_id`"))
	case o.AccessKeyID != "" && o.Profile != "":
		return option.At("profile", errors.New("takes the place of `access_key_id`; keep one or the other"))
	}
	return nil
}

// A Signer signs requests to one service. It is safe for concurrent use.
type Signer struct {
	service, region string
	credentials     sdk.CredentialsProvider
	signer          *v4.Signer
	now             func() time.Time
}

// NewSigner checks the options, and does no I/O: credentials are looked for when
// the first request is signed. With explicitEndpoint, which is for a server that
// is not Amazon's, no metadata service is ever asked for them.
func (o Options) NewSigner(service string, explicitEndpoint bool) (*Signer, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	region := cmp.Or(o.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	if region == "" && !explicitEndpoint {
		return nil, option.At("region", errors.New(`is needed, such as "eu-west-1", unless AWS_REGION is set`))
	}
	region = cmp.Or(region, compatibleRegion)
	return &Signer{
		service: service, region: region, credentials: o.provider(region, explicitEndpoint), now: time.Now,
		signer: v4.NewSigner(func(s *v4.SignerOptions) { s.DisableURIPathEscaping = service == "s3" }),
	}, nil
}

// Region returns the region that requests are signed for.
func (s *Signer) Region() string { return s.region }

// Sign signs a request whose headers are all set. The digest is that of the body
// as it is sent; see PayloadSHA256. The request's context bounds the wait for
// credentials, and a lack of them is a component.Failure that blames no event.
func (s *Signer) Sign(r *http.Request, payloadSHA256 string) error {
	credentials, err := s.credentials.Retrieve(r.Context())
	if err != nil {
		return component.Failure{Kind: component.Unavailable, Err: fmt.Errorf("no AWS credentials: %w", err)}
	}
	if s.service == "s3" {
		// S3 checks the path with every reserved character escaped, and net/url leaves some, such as "=".
		r.URL.RawPath = httpbinding.EscapePath(r.URL.Path, false)
	}
	r.Header.Set("X-Amz-Content-Sha256", payloadSHA256)
	// OpenSearch Serverless refuses a signed Content-Length, and no service needs one.
	length := r.ContentLength
	r.ContentLength = 0
	defer func() { r.ContentLength = length }()
	return s.signer.SignHTTP(r.Context(), credentials, r, payloadSHA256, s.service, s.region, s.now())
}

// PayloadSHA256 returns a body's digest in the form that Sign takes.
func PayloadSHA256(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// IsAmazon reports whether a host name, without a port, is one of AWS's own.
func IsAmazon(host string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	domains := []string{".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu", ".on.aws", ".api.aws"}
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(host, domain) })
}
