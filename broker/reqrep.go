package broker

import (
	"context"
	"errors"
)

// runReqRep passes requests from b.frontend, a ROUTER, to the workers on
// b.backend, a DEALER, and their replies back, until ctx ends.
func (b *Broker) runReqRep(context.Context) error { return errors.ErrUnsupported }
