package transport

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/internal/pki"
)

type issuer struct {
	*testing.T
	*pki.Authority
}

func newIssuer(t *testing.T) issuer {
	authority, err := pki.NewAuthority("authority", time.Hour)
	testkit.Must(t, err)
	return issuer{t, authority}
}

func (i issuer) issue(name string, roles []pki.Role) *TLS {
	pair, err := i.Issue(name, time.Hour, roles, "127.0.0.1")
	testkit.Must(i.T, err)
	dir := i.TempDir()
	write := func(name string, content []byte) option.Path {
		return option.Path(testkit.WriteFile(i.T, filepath.Join(dir, name), string(content)))
	}
	return &TLS{CA: write("ca", i.Cert), Cert: write("cert", pair.Cert), Key: write("key", pair.Key)}
}

// revoke writes a list with these holders' certificates.
func (i issuer) revoke(path string, holders ...*TLS) option.Path {
	list := &x509.RevocationList{Number: big.NewInt(1), NextUpdate: time.Now().Add(time.Hour)}
	for _, holder := range holders {
		pair, err := tls.LoadX509KeyPair(string(holder.Cert), string(holder.Key))
		testkit.Must(i.T, err)
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: pair.Leaf.SerialNumber, RevocationTime: time.Now()})
	}
	own, err := tls.X509KeyPair(i.Cert, i.Key)
	testkit.Must(i.T, err)
	own.Leaf.KeyUsage |= x509.KeyUsageCRLSign
	der, err := x509.CreateRevocationList(rand.Reader, list, own.Leaf, own.PrivateKey.(*ecdsa.PrivateKey))
	testkit.Must(i.T, err)
	testkit.Must(i.T, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der}), 0o600))
	return option.Path(path)
}

// greeter serves a listener that sends each client one byte. Its function dials with a
// certificate, and returns the connection if that byte came.
func greeter(t *testing.T, settings *TLS, purpose Purpose) (*observe.Reporter, func(*TLS) *Conn) {
	address, err := ParseAddress("tls://" + testkit.FreeAddress(t))
	testkit.Must(t, err)
	endpoints, err := Endpoints("address", []Address{address}, settings, Listening, Streams...)
	testkit.Must(t, err)
	endpoints[0].Purpose = purpose
	l, err := endpoints[0].Listen()
	testkit.Must(t, err)
	report := observe.Discard()
	go l.Serve(t.Context(), 10, report, func(c *Conn) {
		_, _ = c.Write([]byte{1})
		_, _ = io.Copy(io.Discard, c)
	})
	return report, func(client *TLS) *Conn {
		endpoints, err := Endpoints("address", []Address{address}, client, Dialing, Streams...)
		testkit.Must(t, err)
		c, err := endpoints[0].Dial(t.Context())
		if err != nil {
			return nil
		}
		t.Cleanup(func() { c.Close() })
		if _, err := c.Read(make([]byte, 1)); err != nil {
			return nil
		}
		return c
	}
}

func TestAListenerLetsInOnlyTheRightRolesAndNames(t *testing.T) {
	authority := newIssuer(t)
	clients := map[string]*TLS{
		"sender": authority.issue("sender", []pki.Role{pki.Send}), "relay": authority.issue("relay", []pki.Role{pki.Send, pki.Receive}),
		"operator": authority.issue("operator", []pki.Role{pki.Operate}), "broker": authority.issue("broker", []pki.Role{}),
		"plain": authority.issue("plain", nil), "named": authority.issue("a.example.com", nil),
	}
	for _, c := range []struct {
		purpose     Purpose
		allow, want []string
	}{
		{ToSend, nil, []string{"sender", "relay", "plain", "named"}},
		{ToReceive, nil, []string{"relay", "plain", "named"}},
		{ToOperate, nil, []string{"operator"}},
		{ToReport, nil, []string{"sender", "relay", "operator", "broker", "plain", "named"}},
		{ToReceive, []string{"sender", "*.Example.com"}, []string{"named"}},
		{ToOperate, []string{"a.example.com", "sender"}, []string{"named"}},
	} {
		server := authority.issue("server", nil)
		server.Allow = c.allow
		report, dial := greeter(t, server, c.purpose)
		for name, client := range clients {
			if got := dial(client) != nil; got != slices.Contains(c.want, name) {
				t.Errorf("%+v: %s is let in: %v", c, name, got)
			}
		}
		testkit.Eventually(t, "each refusal to be counted", func() bool { return int(report.Count(observe.HandshakesRefused)) == len(clients)-len(c.want) })
	}
}

func TestARevokedCertificateIsRefusedAndDisconnected(t *testing.T) {
	authority, list := newIssuer(t), filepath.Join(t.TempDir(), "crl")
	server, early, late, good := authority.issue("server", nil), authority.issue("early", nil), authority.issue("late", nil), authority.issue("good", nil)
	server.CRL = authority.revoke(list, early)
	_, dial := greeter(t, server, ToSend)
	open := dial(late)
	if dial(early) != nil || open == nil {
		t.Fatal("the list is not obeyed")
	}
	authority.revoke(list, early, late)
	testkit.Must(t, open.SetDeadline(time.Now().Add(testkit.Patience)))
	if _, err := open.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) || dial(late) != nil || dial(good) == nil {
		t.Errorf("the new list is not obeyed: %v", err)
	}
	good.CRL = authority.revoke(list+"2", server)
	if dial(good) != nil {
		t.Error("a client took a revoked server")
	}
}

func TestTLSSettingsThatWouldNotProtectAreRefused(t *testing.T) {
	for _, c := range []struct {
		settings TLS
		role     Role
		want     string
	}{
		{TLS{Cert: "c"}, Dialing, "go together"},
		{TLS{}, Listening, "needs `cert` and `key`"},
		{TLS{Allow: []string{"a"}}, Dialing, "is for listening"},
		{TLS{Cert: "c", Key: "k", Allow: []string{"a"}}, Listening, "need `ca`"},
		{TLS{Cert: "c", Key: "k", CRL: "l"}, Listening, "need `ca`"},
		{TLS{Cert: "c", Key: "k", CA: "a", Allow: []string{}}, Listening, "is empty"},
		{TLS{Cert: "c", Key: "k", CA: "a", Allow: []string{"[a"}}, Listening, "neither a name nor a pattern"},
	} {
		if err := c.settings.check(c.role); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.settings, err, c.want)
		}
	}
}
