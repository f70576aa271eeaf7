package kubernetes

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/transport"
)

const (
	listTimeout = time.Minute
	// A watch lasts between watchTime and twice that, so that nodes do not ask in step.
	watchTime  = 4 * time.Minute
	maxBackoff = 10 * time.Second
)

// A watcher keeps a cache up to date.
type watcher struct {
	api         *api
	pods        *cache
	annotations []string
	report      *observe.Reporter
	// version is where the next watch starts. It is empty if a list must come first.
	version string
}

func (w *watcher) run(ctx context.Context) {
	defer w.api.client.Close()
	defer w.report.Forget(w.api.address)
	backoff := transport.Backoff{Max: maxBackoff}
	for more := true; more; more = backoff.Wait(ctx) {
		began := time.Now()
		err := w.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		status, _ := errors.AsType[statusError](err)
		// The server has forgotten the version (410), or has not reached it (504). After
		// other faults the watch resumes, and so learns of pods that came and went meanwhile.
		if status == http.StatusGone || status == http.StatusGatewayTimeout || errors.Is(err, errMalformed) {
			w.version = ""
		}
		if err != nil && status != http.StatusGone {
			w.report.Broken(w.api.address, err, remedy(err))
		}
		if time.Since(began) > maxBackoff && (err == nil || status == http.StatusGone) {
			backoff.Reset()
		}
	}
}

func remedy(err error) string {
	const meanwhile = "; until then, events of new pods go on tagged"
	switch {
	case errors.Is(err, statusError(http.StatusUnauthorized)):
		return "check the token in `token_file`" + meanwhile
	case errors.Is(err, statusError(http.StatusForbidden)):
		return "let the service account list and watch pods in all namespaces" + meanwhile
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return "mount the service account's token, or set `token_file` and `tls`" + meanwhile
	}
	return "check the API server, `address` and `tls`" + meanwhile
}

// follow lists if it must, and then watches until the watch ends.
func (w *watcher) follow(ctx context.Context) error {
	if w.version == "" {
		if err := w.list(ctx); err != nil {
			return err
		}
	}
	return w.watch(ctx)
}

func (w *watcher) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	// Version 0 is answered from the API server's index by node, and spares etcd.
	body, err := w.api.getPods(ctx, url.Values{"resourceVersion": {"0"}})
	if err != nil {
		return err
	}
	defer body.Close()
	var pods []*pod
	version, err := newDecoder(body).list(func(o *podObject) { pods = append(pods, newPod(o, w.annotations)) })
	if err != nil {
		return err
	}
	if len(pods) == 0 {
		w.report.Warn("the API server knows no pod on this node; check `node`", "node", w.api.node)
	}
	w.version = version
	w.report.Counter("pod_lists").Add(1)
	w.pods.replace(pods)
	return nil
}

func (w *watcher) watch(ctx context.Context) error {
	lasts := watchTime + rand.N(watchTime)
	ctx, cancel := context.WithTimeout(ctx, lasts+answerTimeout)
	defer cancel()
	body, err := w.api.getPods(ctx, url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {w.version}, "timeoutSeconds": {strconv.Itoa(int(lasts.Seconds()))},
	})
	if err != nil {
		return err
	}
	defer body.Close()
	w.report.Healed(w.api.address)
	for changes := newDecoder(body); ; {
		kind, o, err := changes.change()
		_, refused := errors.AsType[statusError](err)
		switch {
		case refused || errors.Is(err, errMalformed):
			return err
		case err != nil: // load balancers cut watches too, so it is a fault only if the next one fails
			return nil
		case kind != "BOOKMARK":
			w.pods.put(newPod(o, w.annotations), kind == "DELETED")
		}
		w.version = o.Metadata.ResourceVersion
	}
}
