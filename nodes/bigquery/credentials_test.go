package bigquery_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/bigquery"
	"github.com/skidway/skidway/nodes/file"
	"github.com/skidway/skidway/nodes/nodetest"
)

// newKey returns a made-up service account's key, whose tokens come from a
// server on loopback, and how many that has given.
func newKey(t *testing.T) (string, *atomic.Int32) {
	t.Setenv("GOOGLE_AUTH_TRUST_BOUNDARY_ENABLED", "") // or the library would call Google
	given := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Count(r.FormValue("assertion"), ".") != 2 {
			t.Error("a token was asked for without a signed assertion")
		}
		given.Add(1)
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, private)
	}))
	t.Cleanup(server.Close)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	text, err := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "test@example.com", "token_uri": server.URL,
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	testkit.Must(t, err)
	return string(text), given
}

func demand(authorization string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		wrong := r.Header.Get("Authorization") != authorization
		if wrong {
			fail(w, http.StatusUnauthorized, "authError", "Invalid credentials")
		}
		return wrong
	}
}

func TestEndpointAloneLooksUpNoCredentials(t *testing.T) {
	key, given := newKey(t)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", testkit.WriteFile(t, filepath.Join(t.TempDir(), "key.json"), key))
	f := (&fake{gate: demand("")}).start(t)
	node := f.node(t, "")
	node.Feed("in", nodetest.Numbered(0, 1)...)
	f.wantSettled(t, node, 1, 0)
	if given.Load() != 0 {
		t.Error("the default credentials were used")
	}
}

func TestEventsWaitForAUsableKey(t *testing.T) {
	key, _ := newKey(t)
	f := (&fake{gate: demand("Bearer " + private)}).start(t)
	node := f.node(t, "credentials = 'key.json'")
	node.Feed("in", nodetest.Numbered(0, 5)...)
	awaitLog(t, node, "key.json: no such file")
	testkit.WriteFile(t, filepath.Join(node.Dir, "key.json"), private)
	testkit.Eventually(t, "the new cause", func() bool {
		return strings.Contains(fmt.Sprint(node.Output("out").Troubles), "is not a Google credentials file")
	})
	testkit.WriteFile(t, filepath.Join(node.Dir, "key.json"), "\uFEFF"+key+"\r\n")
	f.wantSettled(t, node, 5, 0)
}

func TestReadyTopologyFitsTheTableItDescribes(t *testing.T) {
	text, err := os.ReadFile(testkit.Root("topologies", "bigquery.toml"))
	testkit.Must(t, err)
	columns := schema{}
	for _, column := range regexp.MustCompile(`(\w+) (?:ARRAY<)?(TIMESTAMP|STRING|INT64)`).FindAllStringSubmatch(string(text), -1) {
		columns[column[1]] = column[2]
	}
	var rows testkit.Buffer
	f := (&fake{columns: columns, gate: demand("Bearer " + private), stored: func(row string) { fmt.Fprintln(&rows, row) }}).start(t)
	for _, variable := range []string{"LOGS", "BIGQUERY_PROJECT", "BIGQUERY_DATASET", "BIGQUERY_TABLE", "BIGQUERY_KEY"} {
		t.Setenv(variable, "")
	}
	before, after, found := strings.Cut(string(text), `type = "bigquery"`)
	if !found {
		t.Fatal("there is nowhere to put the endpoint")
	}
	node := nodetest.New(t, fmt.Sprintf("%stype = 'bigquery'\nendpoint = %q%s", before, f.URL, after), bigquery.Output, file.Input)
	key, _ := newKey(t)
	testkit.WriteFile(t, filepath.Join(node.Dir, "key.json"), key)
	testkit.WriteFile(t, filepath.Join(node.Dir, "logs", "access.log"),
		`192.0.2.1 - ann [04/Mar/2026:10:10:11 +0100] "GET /a HTTP/1.1" 200 5 "http://example.com/" "curl"`+"\nnot an access line\n")
	testkit.Must(t, node.Start())
	testkit.Eventually(t, "both rows", func() bool { return len(rows.Lines()) == 2 })
	for _, want := range []string{`"timestamp":"2026-03-04 09:10:11.000000 +00:00"`, `"status":200`, `"tags":["_parse_failure"]`, `"id":"`} {
		if !strings.Contains(rows.String(), want) {
			t.Errorf("no %s in %s", want, rows.String())
		}
	}
}
