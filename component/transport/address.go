// Package transport dials, listens and speaks TLS for every input, output and
// broker.
package transport

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skidway/skidway/component/option"
)

// An Address is where to dial or listen, as the user wrote it.
type Address struct {
	// Scheme is tcp, tls, udp, unix, http or https; empty until Settle if the
	// user gave none.
	Scheme string
	// Host is a name, an IP address, or "*" for every interface.
	Host string
	Port string
	// Path is a Unix socket's file or @name, or a URL's path and query.
	Path string
	// User may hold a password, so String leaves it out.
	User *url.Userinfo
}

// ParseAddress reads scheme://host:port, host:port, unix://path or an HTTP
// URL. Its errors never quote the text, which may hold a password.
func ParseAddress(text string) (Address, error) {
	scheme, rest, ok := strings.Cut(strings.TrimSpace(text), "://")
	if !ok {
		scheme, rest = "", scheme
	}
	scheme = strings.ToLower(scheme)
	if scheme == "unix" || scheme == "ipc" {
		if rest == "" || rest == "@" {
			return Address{}, errors.New("names no socket file; write unix:///path/to/socket")
		}
		return Address{Scheme: "unix", Path: rest}, nil
	}
	u, err := url.Parse("//" + rest)
	if err != nil || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz+") != "" {
		return Address{}, errors.New("is not an address such as tcp://host:port")
	}
	a := Address{Scheme: scheme, Host: u.Hostname(), Port: u.Port(), User: u.User}
	if u.Path != "" || u.RawQuery != "" {
		a.Path = u.RequestURI()
	}
	switch port, err := strconv.ParseUint(a.Port, 10, 16); {
	case a.Host == "":
		return Address{}, errors.New("names no host; write 127.0.0.1 for this machine only, or * to listen on every interface")
	case a.Port == "" && a.isURL():
	case err != nil || port == 0:
		return Address{}, errors.New("needs a port from 1 to 65535, as in tcp://host:5555")
	}
	return a, nil
}

// roughAddress takes apart an address that is not valid, as when a variable in it
// is not set. It leaves out the user, password, path and query.
const roughAddress = `(?s)^(?:(\w+)://)?(?:.*@)?((?:\$\{[^}]*\}|\[[^\]]*\]|[^:/?#])*)(?::((?:\$\{[^}]*\}|\d)+))?`

// UnmarshalOption reads the address from a settings file. If that is not valid, it
// still keeps enough of it for `skidway graph` to show.
func (a *Address) UnmarshalOption(n *option.Node) (err error) {
	if n.Kind != option.Text {
		return errors.New(`must be a string such as "tcp://127.0.0.1:5555"`)
	}
	*a, err = ParseAddress(n.Text)
	if err != nil {
		parts := regexp.MustCompile(roughAddress).FindStringSubmatch(n.Text)
		*a = Address{Scheme: parts[1], Host: parts[2], Port: parts[3]}
	}
	if err != nil || a.Scheme != "unix" || isAbstract(a.Path) {
		return err
	}
	var path option.Path
	err = path.UnmarshalOption(&option.Node{File: n.File, Text: a.Path})
	a.Path = string(path)
	if isAbstract(a.Path) { // the user wrote ./@name, which is a file
		a.Path = "./" + a.Path
	}
	return err
}

// isAbstract reports whether a Unix socket's path names a socket in Linux's
// abstract namespace, which has no file. Package net and libzmq spell it alike.
func isAbstract(path string) bool { return strings.HasPrefix(path, "@") }

// Settle checks that the scheme is one of these. An address without one gets
// the first.
func (a *Address) Settle(schemes ...string) error {
	if a.Scheme == "" {
		a.Scheme = schemes[0]
	}
	if !slices.Contains(schemes, a.Scheme) {
		return fmt.Errorf("%s:// does not work here; use %s://", a.Scheme, strings.Join(schemes, "://, "))
	}
	if !a.isURL() && a.Scheme != "unix" && (len(a.Path) > 1 || a.User != nil) {
		return fmt.Errorf("a %s:// address has only a host and a port", a.Scheme)
	}
	return nil
}

func (a Address) isURL() bool { return a.Scheme == "http" || a.Scheme == "https" }

// Secure reports whether the address uses TLS.
func (a Address) Secure() bool { return a.Scheme == "tls" || a.Scheme == "https" }

// Network returns the name that package net has for the address's kind.
func (a Address) Network() string {
	if a.Scheme == "udp" || a.Scheme == "unix" {
		return a.Scheme
	}
	return "tcp"
}

// Target returns the address in the form that package net takes.
func (a Address) Target() string {
	switch {
	case a.Scheme == "unix":
		return a.Path
	case a.Port == "" && a.Secure():
		a.Port = "443"
	case a.Port == "":
		a.Port = "80"
	}
	return net.JoinHostPort(strings.TrimPrefix(a.Host, "*"), a.Port)
}

// String is safe to log: it has no user, password, URL path or query.
func (a Address) String() string {
	if a.Scheme == "unix" {
		return "unix://" + a.Path
	}
	return a.Scheme + "://" + strings.TrimSuffix(net.JoinHostPort(a.Host, a.Port), ":")
}

// HasFile reports whether the address is a Unix socket with a file at Path.
func (a Address) HasFile() bool { return a.Scheme == "unix" && !isAbstract(a.Path) }
