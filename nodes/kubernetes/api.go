package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/skidway/skidway/component"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
	"github.com/skidway/skidway/component/web"
)

const (
	podTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"
	// answerTimeout bounds the wait for a reply's header.
	answerTimeout = 30 * time.Second
)

// An api asks the API server about one node's pods.
type api struct {
	client          *web.Client
	address, path   string
	node, tokenFile string
}

// newAPI does no I/O.
func newAPI(o *options) (*api, error) {
	tokenFile, settings := string(o.TokenFile), o.TLS
	switch {
	case o.Address.Scheme == "http" && tokenFile != "":
		return nil, option.At("token_file", errors.New("would be sent unencrypted; start the address with https://"))
	case o.Address.Scheme != "http" && (settings == nil || settings.Cert == ""):
		tokenFile = cmp.Or(tokenFile, podTokenFile)
	}
	if settings == nil && tokenFile != "" {
		settings = &transport.TLS{CA: option.Path(filepath.Join(filepath.Dir(tokenFile), "ca.crt"))}
	}
	endpoints, err := transport.Endpoints("address", []transport.Address{o.Address}, settings, transport.Dialing, "https", "http")
	client := web.NewClient(&component.Destination{Endpoint: endpoints[0]}, http.Header{"Accept": {"application/json"}})
	client.Transport.ResponseHeaderTimeout = answerTimeout
	prefix, _, _ := strings.Cut(o.Address.Path, "?")
	return &api{
		client: client, address: endpoints[0].String(), path: strings.TrimSuffix(prefix, "/") + "/api/v1/pods",
		node: o.Node, tokenFile: tokenFile,
	}, err
}

// A statusError is a refusal by the API server, in a reply or inside a watch.
type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("the API server answered %d %s", int(s), http.StatusText(int(s)))
}

// getPods returns the body of a list or a watch.
func (a *api) getPods(ctx context.Context, query url.Values) (io.ReadCloser, error) {
	query.Set("fieldSelector", "spec.nodeName="+a.node)
	request, err := a.client.NewRequest(ctx, http.MethodGet, a.path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	if a.tokenFile != "" {
		// The kubelet replaces the token before it expires, so it is read each time.
		token, err := os.ReadFile(a.tokenFile)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	response, err := a.client.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	return response.Body, nil
}
