package testkit

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/skidway/skidway/internal/pki"
)

// Certs are the files of a new authority and of one certificate that it
// signed, good for a client and for a server on loopback.
type Certs struct {
	CA, Cert, Key string
	authority     *pki.Authority
}

// NewCerts writes them to a temporary directory.
func NewCerts(t testing.TB) Certs {
	t.Helper()
	authority, err := pki.NewAuthority("test authority", time.Hour)
	Must(t, err)
	pair, err := authority.Issue("localhost", time.Hour, nil, "localhost", "127.0.0.1")
	Must(t, err)
	dir := t.TempDir()
	write := func(name string, pem []byte) string { return WriteFile(t, filepath.Join(dir, name), string(pem)) }
	return Certs{write("ca.pem", authority.Cert), write("cert.pem", pair.Cert), write("key.pem", pair.Key), authority}
}

// Issue returns another certificate of the same authority, and its key, in PEM.
func (c Certs) Issue(t testing.TB, name string, hosts ...string) (cert, key []byte) {
	pair, err := c.authority.Issue(name, time.Hour, nil, hosts...)
	Must(t, err)
	return pair.Cert, pair.Key
}

// TOML returns the `tls` line that uses all three files.
func (c Certs) TOML() string {
	return fmt.Sprintf("tls = { ca = %q, cert = %q, key = %q }", c.CA, c.Cert, c.Key)
}
