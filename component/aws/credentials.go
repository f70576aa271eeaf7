package aws

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"
)

// refreshAhead keeps credentials from expiring while a request is under way.
const refreshAhead = 5 * time.Minute

func (o Options) provider(region string, explicitEndpoint bool) sdk.CredentialsProvider {
	if o.AccessKeyID != "" {
		return credentials.NewStaticCredentialsProvider(o.AccessKeyID, string(o.SecretAccessKey), string(o.SessionToken))
	}
	return &chain{region: region, profile: o.Profile, noMetadata: explicitEndpoint}
}

// A chain looks for credentials where AWS's own tools do, when first asked.
type chain struct {
	region, profile string
	noMetadata      bool

	mu    sync.Mutex
	found sdk.CredentialsProvider
}

// Retrieve starts the search again after a failure, so that a file that is
// mended needs no restart.
func (c *chain) Retrieve(ctx context.Context) (sdk.Credentials, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.found == nil {
		loaded, err := config.LoadDefaultConfig(ctx, c.loadOptions)
		if err != nil {
			return sdk.Credentials{}, err
		}
		c.found = loaded.Credentials
	}
	keys, err := c.found.Retrieve(ctx)
	if err != nil {
		c.found = nil
	}
	return keys, err
}

func (c *chain) loadOptions(o *config.LoadOptions) error {
	o.Region, o.SharedConfigProfile, o.Logger = c.region, c.profile, logging.Nop{}
	o.CredentialsCacheOptions = func(cache *sdk.CredentialsCacheOptions) { cache.ExpiryWindow = refreshAhead }
	if c.noMetadata {
		o.EC2IMDSClientEnableState = imds.ClientDisabled
		o.EndpointCredentialOptions = func(e *endpointcreds.Options) { e.HTTPClient, e.Retryer = noRequests{}, sdk.NopRetryer{} }
	}
	return nil
}

// noRequests stands in for the client of a container's metadata service.
type noRequests struct{}

func (noRequests) Do(*http.Request) (*http.Response, error) {
	return nil, errors.New("a container's role is used only for Amazon's own addresses; set `access_key_id` or `profile`")
}
