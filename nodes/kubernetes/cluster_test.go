package kubernetes_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/skidway/skidway/component/testkit"
)

const adminToken = "token-of-the-tests"

// A cluster is a real etcd and kube-apiserver on loopback, with the example's rights.
type cluster struct {
	address string
	ca      []byte
	client  *http.Client
	argv    []string
	server  *testkit.Process
}

func startCluster(t *testing.T) *cluster {
	const install = "conda-forge's kubernetes-server and etcd"
	testkit.Need(t, install, "etcd", "--version")
	testkit.Need(t, install, "kube-apiserver", "--version")
	dir, certs := t.TempDir(), testkit.NewCerts(t)
	etcd, peer := "http://"+testkit.FreeAddress(t), "http://"+testkit.FreeAddress(t)
	testkit.Start(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)

	ca, err := os.ReadFile(certs.CA)
	testkit.Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	c := &cluster{address: testkit.FreeAddress(t), ca: ca, client: &http.Client{
		Timeout: testkit.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
	}}
	host, port, _ := net.SplitHostPort(c.address)
	signingKey := filepath.Join(dir, "signing.pem")
	writeSigningKey(t, signingKey)
	c.argv = []string{
		"kube-apiserver", "--etcd-servers", etcd, "--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--tls-cert-file", certs.Cert, "--tls-private-key-file", certs.Key, "--cert-dir", dir, "--authorization-mode", "RBAC",
		"--token-auth-file", testkit.WriteFile(t, filepath.Join(dir, "tokens.csv"), adminToken+",admin,1,system:masters\n"),
		"--service-account-key-file", signingKey, "--service-account-signing-key-file", signingKey, "--service-account-issuer", "https://" + c.address,
		"--service-cluster-ip-range", "10.0.0.0/24", "--endpoint-reconciler-type", "none", "--disable-admission-plugins", "ServiceAccount",
	}
	c.start(t)
	c.apply(t, "namespace.yaml")
	c.apply(t, "rbac.yaml")
	c.call(t, http.MethodPost, "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	return c
}

func writeSigningKey(t *testing.T, path string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	testkit.Must(t, err)
	testkit.WriteFile(t, path, string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
}

func (c *cluster) start(t *testing.T) {
	c.server = testkit.Start(t, c.argv...)
	testkit.Eventually(t, "the API server to be ready", func() bool {
		if c.server.HasExited() {
			t.Fatal("kube-apiserver has ended")
		}
		status, _ := c.request(adminToken, http.MethodGet, "/readyz", "")
		return status == http.StatusOK
	})
}

// request returns the status 0 if there is no reply.
func (c *cluster) request(token, method, path, body string) (status int, reply []byte) {
	request, _ := http.NewRequest(method, "https://"+c.address+path, strings.NewReader(body))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer response.Body.Close()
	reply, _ = io.ReadAll(response.Body)
	return response.StatusCode, reply
}

type reply struct {
	Metadata struct{ UID string }
	Status   any
}

func (c *cluster) call(t *testing.T, method, path, body string) (r reply) {
	t.Helper()
	status, text := c.request(adminToken, method, path, body)
	if status/100 != 2 {
		t.Fatalf("%s %s: %d %s", method, path, status, text)
	}
	testkit.Must(t, json.Unmarshal(text, &r))
	return r
}

// apply creates the objects of an example manifest.
func (c *cluster) apply(t *testing.T, name string) {
	text, err := os.ReadFile(testkit.Root("examples", "kubernetes", name))
	testkit.Must(t, err)
	paths := map[any]string{
		"Namespace": "/api/v1/namespaces", "ServiceAccount": "/api/v1/namespaces/skidway/serviceaccounts",
		"ClusterRole": "/apis/rbac.authorization.k8s.io/v1/clusterroles", "ClusterRoleBinding": "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
		"DaemonSet": "/apis/apps/v1/namespaces/skidway/daemonsets",
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var object map[string]any
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return
		}
		testkit.Must(t, err)
		body, err := json.Marshal(object)
		testkit.Must(t, err)
		c.call(t, http.MethodPost, paths[object["kind"]]+"?fieldValidation=Strict", string(body))
	}
}

// token returns a new token of a service account in Skidway's namespace.
func (c *cluster) token(t *testing.T, account string) string {
	r := c.call(t, http.MethodPost, "/api/v1/namespaces/skidway/serviceaccounts/"+account+"/token", `{"spec":{}}`)
	return r.Status.(map[string]any)["token"].(string)
}

// mount writes a token and the authority as the kubelet does, and returns the token's file.
func (c *cluster) mount(t *testing.T, token string) string {
	dir := t.TempDir()
	testkit.WriteFile(t, filepath.Join(dir, "ca.crt"), string(c.ca))
	return testkit.WriteFile(t, filepath.Join(dir, "token"), token)
}

const shopPods = "/api/v1/namespaces/shop/pods"

// createPod returns the UID of a new pod in the namespace shop. Metadata has more members for it.
func (c *cluster) createPod(t *testing.T, node, name, metadata string) string {
	t.Helper()
	return c.call(t, http.MethodPost, shopPods, fmt.Sprintf(`{"metadata":{"name":%q,%s},"spec":{"nodeName":%q,
		"containers":[{"name":"app","image":"cart:1.4"}],"initContainers":[{"name":"setup","image":"setup:2"}]}}`, name, metadata, node)).Metadata.UID
}

func (c *cluster) deletePod(t *testing.T, name string) {
	c.call(t, http.MethodDelete, shopPods+"/"+name+"?gracePeriodSeconds=0", "")
}
