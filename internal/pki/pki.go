// Package pki makes a private certificate authority and its certificates.
package pki

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"
)

// A Pair is a certificate and its private key, as PEM.
type Pair struct{ Cert, Key []byte }

// An Authority signs certificates.
type Authority struct {
	Pair
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority returns an authority that is valid for life.
func NewAuthority(name string, life time.Duration) (*Authority, error) {
	a := &Authority{cert: template(name, life)}
	a.cert.IsCA, a.cert.MaxPathLenZero, a.cert.KeyUsage = true, true, x509.KeyUsageCertSign
	var err error
	a.Pair, a.key, err = a.sign(a.cert)
	return a, err
}

// Issue returns a pair that serves both a client and a server at these hosts. If roles
// is nil it states none.
func (a *Authority) Issue(name string, life time.Duration, roles []Role, hosts ...string) (Pair, error) {
	cert := template(name, life)
	if roles != nil {
		cert.URIs = []*url.URL{rolesURI(roles)}
	}
	cert.KeyUsage = x509.KeyUsageDigitalSignature
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	pair, _, err := a.sign(cert)
	return pair, err
}

func template(name string, life time.Duration) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: now.Add(-time.Hour), NotAfter: now.Add(life), // allowing for slow clocks
		BasicConstraintsValid: true,
	}
}

func (a *Authority) sign(cert *x509.Certificate) (Pair, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, nil, err
	}
	certDER, err := x509.CreateCertificate(rand.Reader, cert, a.cert, key.Public(), cmp.Or(a.key, key)) // an authority signs its own
	if err != nil {
		return Pair{}, nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, key, err
}

// LoadAuthority returns the authority that NewAuthority made with this pair.
func LoadAuthority(pair Pair) (*Authority, error) {
	loaded, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, err
	}
	switch key, isECDSA := loaded.PrivateKey.(*ecdsa.PrivateKey); {
	case !loaded.Leaf.IsCA:
		return nil, errors.New("the certificate is not an authority's")
	case !isECDSA:
		return nil, errors.New("the key is not ECDSA; sign with the tool that made it")
	case time.Now().After(loaded.Leaf.NotAfter):
		return nil, fmt.Errorf("it expired on %s; make a new one", loaded.Leaf.NotAfter.Format(time.DateOnly))
	default:
		return &Authority{pair, loaded.Leaf, key}, nil
	}
}

// Expiry returns when the authority, and so all that it signed, stops working.
func (a *Authority) Expiry() time.Time { return a.cert.NotAfter }
