package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/option"
)

// TLS is the `tls` table of an input, output, filter or broker.
type TLS struct {
	CA         option.Path `key:"ca" help:"Certificates (PEM) that the peer's must be signed by. When dialing the default is the system's; when listening it demands client certificates."`
	Cert       option.Path `key:"cert" help:"This side's certificate (PEM)."`
	Key        option.Path `key:"key" help:"The certificate's private key (PEM)."`
	ServerName string      `key:"server_name" help:"The name that the server's certificate must have, if not the address's host."`
	Allow      []string    `key:"allow" help:"When listening, the only names that a client's certificate may have. A * stands for any text."`
	CRL        option.Path `key:"crl" help:"A list of revoked certificates (PEM or DER). Clients that it comes to name are disconnected."`
}

// credentials follows a TLS table's files on disk.
type credentials struct {
	TLS

	mu    sync.Mutex
	stamp string
	last  *tls.Config
	// revoked goes with last, and looked is when the files were last looked at.
	revoked revocations
	looked  time.Time
}

// load returns what the files hold now. While they cannot be used, as between
// the writing of a new certificate and of its key, the last good set serves.
func (c *credentials) load() (*tls.Config, error) {
	var stamp string
	for _, file := range []option.Path{c.CA, c.Cert, c.Key, c.CRL} {
		if info, err := os.Stat(string(file)); err == nil {
			stamp += fmt.Sprintln(info.ModTime(), info.Size())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.looked = time.Now()
	if c.last == nil || stamp != c.stamp {
		fresh, err := c.read()
		revoked, listErr := readRevocations(string(c.CRL))
		if listErr == nil {
			c.revoked = revoked
		}
		if c.last == nil {
			err = cmp.Or(err, listErr)
		}
		if err == nil {
			c.last, c.stamp = fresh, stamp
		} else if c.last == nil {
			return nil, err
		}
	}
	return c.last.Clone(), nil
}

// recentRevocations looks at the files only if nothing else has just done so.
func (c *credentials) recentRevocations() revocations {
	c.mu.Lock()
	stale := time.Since(c.looked) > time.Second
	c.mu.Unlock()
	if stale {
		_, _ = c.load() // it fails only the first time
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.revoked
}

// Unusable returns why the files cannot be used as they are now, or nil. Until they can, a
// running component goes on with what they last held.
func (t TLS) Unusable() error {
	_, err := t.read()
	_, listErr := readRevocations(string(t.CRL))
	return cmp.Or(listErr, err)
}

func (t TLS) read() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.Cert != "" {
		pair, err := tls.LoadX509KeyPair(string(t.Cert), string(t.Key))
		if err != nil {
			return nil, fmt.Errorf("loading %s and its key: %w", t.Cert, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if t.CA != "" {
		pem, err := os.ReadFile(string(t.CA))
		if err != nil {
			return nil, err
		}
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.CA)
		}
		config.RootCAs, config.ClientCAs, config.ClientAuth = pool, pool, tls.RequireAndVerifyClientCert
	}
	return config, nil
}

func (t TLS) check(role Role) error {
	switch {
	case (t.Cert == "") != (t.Key == ""):
		return errors.New("`cert` and `key` go together; give both")
	case role == Listening && t.Cert == "":
		return errors.New("listening with TLS needs `cert` and `key`; `skidway keygen` makes them")
	case len(t.Allow) > 0 && role == Dialing:
		return errors.New("`allow` is for listening; to name the server, use `server_name`")
	case role == Listening && t.CA == "" && (len(t.Allow) > 0 || t.CRL != ""):
		return errors.New("`allow` and `crl` need `ca`, without which no client shows a certificate")
	case t.Allow != nil && len(t.Allow) == 0:
		return errors.New("`allow` is empty; name a certificate, or leave it out to let in all that have the role")
	}
	for _, pattern := range t.Allow {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q in `allow` is neither a name nor a pattern such as \"*.example.com\"", pattern)
		}
	}
	return nil
}

// ClientTLS returns the settings for one outgoing handshake.
func (e *Endpoint) ClientTLS() (*tls.Config, error) {
	config, err := e.credentials.load()
	if err == nil {
		config.ServerName = cmp.Or(e.credentials.ServerName, e.Host)
		config.VerifyConnection = func(s tls.ConnectionState) error {
			return e.credentials.recentRevocations().check(slices.Concat(s.VerifiedChains...))
		}
	}
	return config, err
}

// ServerTLS returns settings that follow the files from one handshake to the
// next, offering these application protocols. They let in only the clients whose
// certificates are fit for the endpoint's Purpose.
func (e *Endpoint) ServerTLS(report *observe.Reporter, protocols ...string) *tls.Config {
	return &tls.Config{NextProtos: protocols, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config, err := e.credentials.load()
		if err == nil {
			// A ticket left unread makes a client that only writes close with a
			// reset, which throws away what it had sent.
			config.NextProtos, config.SessionTicketsDisabled = protocols, true
			conn := hello.Conn
			config.VerifyConnection = func(s tls.ConnectionState) error {
				return e.verifyClient(conn, slices.Concat(s.VerifiedChains...), report)
			}
		}
		return config, err
	}}
}
