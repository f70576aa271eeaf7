package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/skidway/skidway/component/option"
)

// TLS is the `tls` table of an input, output, filter or broker.
type TLS struct {
	CA         option.Path `key:"ca" help:"Certificates (PEM) that the peer's must be signed by. When dialing the default is the system's; when listening it demands client certificates."`
	Cert       option.Path `key:"cert" help:"This side's certificate (PEM)."`
	Key        option.Path `key:"key" help:"The certificate's private key (PEM)."`
	ServerName string      `key:"server_name" help:"The name that the server's certificate must have, if not the address's host."`
}

// credentials follows a TLS table's files on disk.
type credentials struct {
	TLS

	mu    sync.Mutex
	stamp string
	last  *tls.Config
}

// load returns what the files hold now. While they cannot be used, as between
// the writing of a new certificate and of its key, the last good set serves.
func (c *credentials) load() (*tls.Config, error) {
	var stamp string
	for _, path := range []option.Path{c.CA, c.Cert, c.Key} {
		if info, err := os.Stat(string(path)); err == nil {
			stamp += fmt.Sprintln(info.ModTime(), info.Size())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil || stamp != c.stamp {
		if fresh, err := c.read(); err == nil {
			c.last, c.stamp = fresh, stamp
		} else if c.last == nil {
			return nil, err
		}
	}
	return c.last.Clone(), nil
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
	if (t.Cert == "") != (t.Key == "") {
		return errors.New("`cert` and `key` go together; give both")
	}
	if role == Listening && t.Cert == "" {
		return errors.New("listening with TLS needs `cert` and `key`; `skidway keygen` makes them")
	}
	return nil
}

// ClientTLS returns the settings for one outgoing handshake.
func (e *Endpoint) ClientTLS() (*tls.Config, error) {
	config, err := e.credentials.load()
	if err == nil {
		config.ServerName = cmp.Or(e.credentials.ServerName, e.Host)
	}
	return config, err
}

// ServerTLS returns settings that follow the files from one handshake to the
// next, offering these application protocols.
func (e *Endpoint) ServerTLS(protocols ...string) *tls.Config {
	return &tls.Config{NextProtos: protocols, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config, err := e.credentials.load()
		if err == nil {
			// A ticket left unread makes a client that only writes close with a
			// reset, which throws away what it had sent.
			config.NextProtos, config.SessionTicketsDisabled = protocols, true
		}
		return config, err
	}}
}
