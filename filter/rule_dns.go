package filter

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/internal/cache"
	"github.com/skidway/skidway/internal/async"
)

type dnsOptions struct {
	Field     fieldName     `key:"field" required:"true" help:"The field that holds an IP address or a name."`
	Target    fieldName     `key:"target" required:"true" help:"The field for the answer. It may be the same."`
	Direction string        `key:"direction" default:"both" oneof:"both,reverse,forward" help:"Whether to look up addresses (reverse), names (forward) or both."`
	Server    string        `key:"server" help:"The address of a name server, such as \"10.0.0.2:53\", in place of the system's."`
	Timeout   time.Duration `key:"timeout" default:"1s" min:"1ms" max:"30s" help:"The longest that events wait for answers in a row."`
	CacheFor  time.Duration `key:"cache_for" default:"10m" min:"1s" help:"How long an answer, or the lack of a record, is remembered."`
}

const (
	rememberedAnswers = 32768
	mostQueries       = 64
	// failureAge is how long a failed query is not repeated.
	failureAge = 5 * time.Second
	queryLimit = 10 * time.Second
)

// A dnsRule asks in the background, and has an event wait only while it has
// allowance left.
type dnsRule struct {
	*dnsOptions
	field, target event.Ref
	resolver      *net.Resolver
	answers       cache.Cache[*dnsAnswer]
	queries       chan struct{} // has an element for each one under way
	ctx           context.Context
	allowance     async.Allowance
}

// A dnsAnswer may be read once done is closed.
type dnsAnswer struct {
	done    chan struct{}
	text    string // empty if there is no record
	failed  bool
	expires time.Time
}

var hostName = lazyRegexp(`^[\w-]{1,63}(\.[\w-]{1,63})*\.?$`)

func newDNS(o *dnsOptions, _ RuleEnv) (r Rule, _ error) {
	x := &dnsRule{
		dnsOptions: o, field: o.Field.ref(), target: o.Target.ref(), resolver: net.DefaultResolver,
		answers: cache.Cache[*dnsAnswer]{Size: rememberedAnswers}, queries: make(chan struct{}, mostQueries),
		allowance: async.Allowance{Most: o.Timeout},
	}
	if o.Server != "" {
		server, err := netip.ParseAddrPort(o.Server)
		if address, noAddress := netip.ParseAddr(o.Server); noAddress == nil {
			server = netip.AddrPortFrom(address, 53)
		} else if err != nil {
			return r, option.At("server", errors.New(`must be an IP address, with a port or not, such as "10.0.0.2:53"`))
		}
		x.resolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.String())
		}}
	}
	x.ctx, r.Close = context.WithCancel(context.Background())
	r.Writes, r.revealsNothing = []event.Ref{x.target}, true
	r.Apply, r.Open = x.apply, func() error { return nil }
	return r, nil
}

func (x *dnsRule) apply(run *Run, e event.Event) Outcome {
	const longestName = 254
	kind, text, exists := x.field.Get(e)
	if !exists || kind != event.String || len(text) > longestName {
		return Unchanged
	}
	answer, known := x.answers.Get(text)
	if !known || async.IsClosed(answer.done) && run.Now().After(answer.expires) {
		answer = x.ask(text)
	}
	switch {
	case answer == nil || !x.allowance.Wait(x.ctx, answer.done) || answer.failed:
		return run.Fail("the name server gave no answer in time")
	case answer.text == "":
		return Unchanged
	}
	x.target.Set(e, run.batch.PutString(answer.text))
	return Changed
}

// ask starts a query. It returns nil if too many are under way.
func (x *dnsRule) ask(text []byte) *dnsAnswer {
	answer, question := &dnsAnswer{done: make(chan struct{})}, string(text)
	lookUp := x.resolver.LookupHost
	address, isAddress := parseAddress(text)
	if isAddress {
		lookUp, question = x.resolver.LookupAddr, address.String()
	}
	if isAddress && x.Direction == "forward" || !isAddress && (x.Direction == "reverse" || !hostName().Match(text)) {
		answer.expires = time.Now().Add(x.CacheFor)
		close(answer.done)
		x.answers.Put(text, answer)
		return answer
	}
	select {
	case x.queries <- struct{}{}:
	default:
		return nil
	}
	x.answers.Put(text, answer)
	go func() {
		ctx, cancel := context.WithTimeout(x.ctx, max(x.Timeout, queryLimit))
		defer cancel()
		found, err := lookUp(ctx, question)
		answer.expires = time.Now().Add(x.CacheFor)
		if problem, _ := errors.AsType[*net.DNSError](err); len(found) > 0 {
			answer.text = strings.TrimSuffix(found[0], ".")
		} else if err != nil && (problem == nil || !problem.IsNotFound) {
			answer.failed, answer.expires = true, time.Now().Add(failureAge)
		}
		close(answer.done)
		<-x.queries
	}()
	return answer
}
