package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/skidway/skidway/component/testkit"
)

// serveCartPod points the site at a stand-in for an API server, which lists the pod
// of writePodLogs. Package kubernetes has the tests with a real one.
func (s *site) serveCartPod() {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer the-token":
			w.WriteHeader(http.StatusUnauthorized)
		case !r.URL.Query().Has("watch"):
			fmt.Fprint(w, `{"metadata":{"resourceVersion":"1"},"items":[{"metadata":{"namespace":"shop","name":"cart-7d9","uid":"2c-3d","labels":{"app":"cart"}},
				"spec":{"nodeName":"node-1","containers":[{"name":"app","image":"cart:1.4"}]}}]}`)
		}
	}))
	s.t.Cleanup(server.Close)
	testkit.WriteFile(s.t, s.path("account", "token"), "the-token")
	testkit.WriteFile(s.t, s.path("account", "ca.crt"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	s.env = append(s.env, "KUBERNETES_API="+server.URL, "SERVICE_ACCOUNT="+s.path("account"))
}
