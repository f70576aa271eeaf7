package pki

import (
	"crypto/x509"
	"net/url"
	"slices"
	"strings"
)

// A Role is something that a certificate's holder may do.
type Role string

// The roles.
const (
	Send    Role = "send"
	Receive Role = "receive"
	Operate Role = "operate"
)

// Roles are all that there are.
var Roles = []Role{Send, Receive, Operate}

// A certificate states its roles in a URI among its subject's alternative names, as in
// skidway:roles=send,receive. Any authority's tools can add one.
const rolesScheme, rolesPrefix = "skidway", "roles="

// JoinRoles returns the roles with commas between them.
func JoinRoles(roles []Role) string {
	var names []string
	for _, role := range roles {
		names = append(names, string(role))
	}
	return strings.Join(names, ",")
}

func rolesURI(roles []Role) *url.URL {
	return &url.URL{Scheme: rolesScheme, Opaque: rolesPrefix + JoinRoles(roles)}
}

// RolesOf returns a certificate's roles, and whether it states any, be it an empty list.
func RolesOf(cert *x509.Certificate) (roles []Role, stated bool) {
	for _, uri := range cert.URIs {
		if list, ok := strings.CutPrefix(uri.Opaque, rolesPrefix); ok && uri.Scheme == rolesScheme {
			stated = true
			for name := range strings.SplitSeq(list, ",") {
				if slices.Contains(Roles, Role(name)) {
					roles = append(roles, Role(name))
				}
			}
		}
	}
	return roles, stated
}

// NamesOf returns every name that a certificate has, the one that it goes by first.
func NamesOf(cert *x509.Certificate) []string {
	names := slices.Concat([]string{cert.Subject.CommonName}, cert.DNSNames, cert.EmailAddresses)
	for _, uri := range cert.URIs {
		if uri.Scheme != rolesScheme {
			names = append(names, uri.String())
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	if len(names) == 0 {
		return []string{"serial-" + cert.SerialNumber.Text(16)}
	}
	return names
}
