package pki

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func TestALoadedAuthoritySignsWhatTheOriginalVerifies(t *testing.T) {
	original := must[*Authority](t)(NewAuthority("authority", time.Hour))
	loaded := must[*Authority](t)(LoadAuthority(original.Pair))
	pair := must[Pair](t)(loaded.Issue("web1", time.Hour, []Role{Send}, "web1.example.com"))
	cert := must[tls.Certificate](t)(tls.X509KeyPair(pair.Cert, pair.Key)).Leaf
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(original.Cert)
	if _, err := cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: "web1.example.com"}); err != nil {
		t.Error(err)
	}
	if roles, _ := RolesOf(cert); !slices.Equal(roles, []Role{Send}) || !slices.Equal(NamesOf(cert), []string{"web1", "web1.example.com"}) {
		t.Errorf("roles %v, names %v", roles, NamesOf(cert))
	}
}

func TestOnlyAValidAuthorityIsLoaded(t *testing.T) {
	expired := must[*Authority](t)(NewAuthority("authority", -time.Minute))
	leaf := must[Pair](t)(expired.Issue("web1", time.Hour, nil))
	for want, pair := range map[string]Pair{"it expired on": expired.Pair, "not an authority's": leaf, "does not match": {expired.Cert, leaf.Key}} {
		if _, err := LoadAuthority(pair); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
