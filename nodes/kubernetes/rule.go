// Package kubernetes is the rule that describes the pod which an event comes from.
//
// A watcher lists this node's pods and then follows their changes. It keeps each in
// a cache as finished JSON, so that an event costs one lookup and one copy.
package kubernetes

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter"
	"github.com/skidway/skidway/internal/async"
)

type options struct {
	Node        string            `key:"node" required:"true" help:"The name of the Kubernetes node whose pods are watched."`
	Target      string            `key:"target" default:"kubernetes" help:"The field for the pod's description."`
	Annotations []string          `key:"annotations" help:"The keys of the annotations to add. Others are left out, since some hold secrets."`
	Wait        time.Duration     `key:"wait" default:"5s" max:"30s" help:"The longest that events wait in a row for pods that are not known yet."`
	MaxDeleted  int               `key:"max_deleted" default:"4096" min:"1" max:"100000" help:"How many deleted pods are remembered, for logs that are read late."`
	Address     transport.Address `key:"address" default:"https://kubernetes.default.svc" help:"The API server."`
	TokenFile   option.Path       `key:"token_file" help:"The file with the bearer token. The default is the pod's own, except over http:// or with a client certificate."`
	TLS         *transport.TLS    `key:"tls" help:"TLS settings. Without them, the authority is ca.crt in the token's directory."`
}

// Rule is the kubernetes rule.
var Rule = filter.DeclareRule("kubernetes", "Adds the labels, node, owner and image of an event's pod.", newRule)

type rule struct {
	namespace, pod, container event.Name
	target                    event.Ref
	pods                      *cache
}

func newRule(o *options, env filter.RuleEnv) (filter.Rule, error) {
	api, err := newAPI(o)
	err = errors.Join(err, o.check())
	if err != nil {
		return filter.Rule{}, err
	}
	r := &rule{
		namespace: event.NameOf("namespace"), pod: event.NameOf("pod"), container: event.NameOf("container"),
		target: event.NewRef(o.Target), pods: newCache(o.MaxDeleted, o.Wait),
	}
	w := &watcher{api: api, pods: r.pods, annotations: o.Annotations, report: env.Report}
	stop := func() {}
	return filter.Rule{
		Apply: r.apply, Writes: []event.Ref{r.target},
		Open: func() error {
			stop = async.Background(w.run)
			return nil
		},
		Close: func() { stop() },
	}, nil
}

func (o *options) check() error {
	var errs []error
	// Any other character could change the meaning of the field selector.
	if o.Node == "" || strings.Trim(o.Node, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" {
		errs = append(errs, option.At("node", errors.New("must be a node's name, as `kubectl get nodes` shows it")))
	}
	if o.Target == "" {
		errs = append(errs, option.At("target", errors.New("must name a field")))
	}
	if slices.ContainsFunc(o.Annotations, func(key string) bool { return strings.Contains(key, "*") }) {
		errs = append(errs, option.At("annotations", errors.New("takes no patterns; list each key in full")))
	}
	return errors.Join(errs...)
}

func (r *rule) apply(run *filter.Run, e event.Event) filter.Outcome {
	ref := podRef{namespace: e.Text(r.namespace), name: e.Text(r.pod)}
	if len(ref.namespace) == 0 || len(ref.name) == 0 {
		return filter.Unchanged
	}
	ref.uid = uidInPath(e.Text(event.Source), ref.namespace, ref.name)
	p := r.pods.await(ref)
	if p == nil {
		return run.Fail("the API server has not told of this pod")
	}
	b := e.Batch()
	r.target.Set(e, b.Commit(event.Object, p.appendJSON(b.Arena(), e.Text(r.container))))
	return filter.Changed
}

// uidInPath returns the UID in a path that ends in NAMESPACE_POD_UID/CONTAINER/FILE,
// or nil if the path is not that of this pod's log.
func uidInPath(path, namespace, name []byte) []byte {
	for range 2 {
		path = path[:max(bytes.LastIndexByte(path, '/'), 0)]
	}
	rest := path[bytes.LastIndexByte(path, '/')+1:]
	for _, part := range [...][]byte{namespace, name} {
		if len(rest) <= len(part) || rest[len(part)] != '_' || !bytes.HasPrefix(rest, part) {
			return nil
		}
		rest = rest[len(part)+1:]
	}
	return rest
}
