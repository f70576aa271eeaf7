package aws

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"

	"github.com/skidway/skidway/component/testkit"
)

// The chain itself is never run, since it would find the credentials of whoever tests.
func TestAnExplicitEndpointSwitchesOffBothMetadataServices(t *testing.T) {
	for _, explicit := range []bool{true, false} {
		signer, err := Options{Region: "eu-west-1"}.NewSigner("es", explicit)
		testkit.Must(t, err)
		var load config.LoadOptions
		testkit.Must(t, signer.credentials.(*chain).loadOptions(&load))
		var container endpointcreds.Options
		if load.EndpointCredentialOptions != nil {
			load.EndpointCredentialOptions(&container)
		}
		if instanceOff, containerOff := load.EC2IMDSClientEnableState == imds.ClientDisabled, container.HTTPClient == (noRequests{}); instanceOff != explicit || containerOff != explicit {
			t.Errorf("explicit is %v, but the instance's is off: %v, and the container's: %v", explicit, instanceOff, containerOff)
		}
	}
}
