package opensearch

import (
	"errors"
	"net/http"
	"slices"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/aws"
	"github.com/skidway/skidway/component/option"
)

type awsOptions struct {
	Service string `key:"service" default:"es" oneof:"es,aoss" help:"Whether the address is a managed domain (es) or a serverless collection (aoss)."`
	aws.Options
}

// signing returns what signs a request, or nil if they are not signed.
func (o *options) signing(destinations []*component.Destination) (func(*http.Request, []byte) error, error) {
	if o.AWS == nil {
		return nil, nil
	}
	hasUser := func(to *component.Destination) bool { return to.User != nil }
	if o.User != "" || o.Token != "" || slices.ContainsFunc(destinations, hasUser) {
		return nil, option.At("aws", errors.New("takes the place of a user, password or token; keep one or the other"))
	}
	notAmazon := func(to *component.Destination) bool { return !aws.IsAmazon(to.Host) }
	signer, err := o.AWS.NewSigner(o.AWS.Service, slices.ContainsFunc(destinations, notAmazon))
	return func(r *http.Request, body []byte) error { return signer.Sign(r, aws.PayloadSHA256(body)) }, option.At("aws", err)
}
