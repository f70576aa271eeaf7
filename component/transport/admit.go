package transport

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/internal/pki"
)

// This file decides which of the certificates that an authority has signed are let in.

// A Purpose is what a listener's peers come for. Their certificates need its role.
type Purpose int

// The purposes.
const (
	ToSend Purpose = iota
	ToReceive
	ToOperate
	// ToReport needs no role, since every node reports on itself.
	ToReport
)

var roleFor = map[Purpose]pki.Role{ToSend: pki.Send, ToReceive: pki.Receive, ToOperate: pki.Operate}

// revocationInterval is how often an open connection is compared with `crl`.
const revocationInterval = 2 * time.Second

// verifyClient takes the chain that the authority has signed, or nil if none is asked for.
func (e *Endpoint) verifyClient(conn net.Conn, chain []*x509.Certificate, report *observe.Reporter) error {
	if len(chain) == 0 {
		return nil
	}
	err := e.credentials.recentRevocations().check(chain)
	if err == nil {
		err = e.admit(chain[0], report)
	}
	if err == nil {
		e.credentials.closeOnceRevoked(conn, chain, report)
	}
	return err
}

func (e *Endpoint) admit(cert *x509.Certificate, report *observe.Reporter) error {
	names, allow, needed := pki.NamesOf(cert), e.credentials.Allow, roleFor[e.Purpose]
	roles, stated := pki.RolesOf(cert)
	switch {
	case len(allow) > 0 && !slices.ContainsFunc(allow, func(pattern string) bool { return matchesAny(pattern, names) }):
		return fmt.Errorf("the certificate of %q is not in `allow`", names[0])
	case needed == "" || slices.Contains(roles, needed) || !stated && len(allow) > 0:
		return nil
	case stated || needed == pki.Operate:
		return fmt.Errorf("the certificate of %q may not %s; `skidway keygen NAME --role %[2]s` makes one that may", names[0], needed)
	}
	report.Counter(observe.PeersWithoutRoles).Add(1)
	return nil
}

func matchesAny(pattern string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		matches, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // check has seen the pattern
		return matches
	})
}

// revocations are the certificates in a `crl` file.
type revocations map[revoked]bool

type revoked struct{ issuer, serial string }

// readRevocations reads one list in DER, or any number in PEM.
func readRevocations(file string) (revocations, error) {
	if file == "" {
		return nil, nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var lists [][]byte
	for block, rest := pem.Decode(bytes.TrimPrefix(content, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		lists = append(lists, block.Bytes)
	}
	if lists == nil {
		lists = [][]byte{content}
	}
	all := revocations{}
	for _, der := range lists {
		list, err := x509.ParseDERCRL(der) //nolint:staticcheck // its successor refuses version 1, which `openssl ca` writes by default
		if err != nil {
			return nil, fmt.Errorf("%s is not a list of revoked certificates: %w", file, err)
		}
		for _, entry := range list.TBSCertList.RevokedCertificates {
			all[revoked{list.TBSCertList.Issuer.String(), entry.SerialNumber.String()}] = true
		}
	}
	return all, nil
}

func (r revocations) check(chain []*x509.Certificate) error {
	for _, cert := range chain {
		var issuer pkix.RDNSequence
		if len(r) > 0 {
			_, _ = asn1.Unmarshal(cert.RawIssuer, &issuer) // it has been parsed before
		}
		if r[revoked{issuer.String(), cert.SerialNumber.String()}] {
			return fmt.Errorf("the certificate of %q is revoked", pki.NamesOf(cert)[0])
		}
	}
	return nil
}

// closeOnceRevoked is needed because connections last for months.
func (c *credentials) closeOnceRevoked(conn net.Conn, chain []*x509.Certificate, report *observe.Reporter) {
	s, ok := conn.(interface{ rawConn() syscall.RawConn })
	if c.CRL == "" || !ok {
		return
	}
	time.AfterFunc(revocationInterval, func() {
		if s.rawConn().Control(func(uintptr) {}) != nil {
			return // it is closed
		}
		if err := c.recentRevocations().check(chain); err != nil {
			report.Refused(conn.RemoteAddr().String(), err)
			conn.Close()
			return
		}
		c.closeOnceRevoked(conn, chain, report)
	})
}

func (s *socket) rawConn() syscall.RawConn { return s.raw }

// PeerName returns the name in the peer's certificate, or "" if it showed none.
func (c *Conn) PeerName() string {
	if secure, ok := c.Conn.(*tls.Conn); ok {
		if chain := secure.ConnectionState().PeerCertificates; len(chain) > 0 {
			return pki.NamesOf(chain[0])[0]
		}
	}
	return ""
}
