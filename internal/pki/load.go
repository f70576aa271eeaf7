package pki

import (
	"crypto/ecdsa"
	"crypto/tls"
	"errors"
	"fmt"
	"time"
)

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
