package diagnosis

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/transport"
)

// expiryWarning is how long before its end a certificate is pointed out, unless that is
// more than a quarter of its life.
const expiryWarning = 30 * 24 * time.Hour

// tlsFiles is what was last found of one `tls` table's files.
type tlsFiles struct {
	checked time.Time
	stamp   string
	// unusable says why they cannot be used, if that is so.
	unusable error
	// cert and ca are the certificates whose end makes those files useless, or nil.
	cert, ca *x509.Certificate
}

// Certificates finds those in these settings that have expired or soon will.
func (x *Examiner) Certificates(all []transport.TLS) {
	var causes []string
	seen := map[option.Path]bool{}
	check := func(path option.Path, cert *x509.Certificate) {
		if cert != nil && !seen[path] { // the component reports a file that it cannot read
			seen[path] = true
			x.checkExpiry(string(path), cert)
		}
	}
	for _, settings := range all {
		files := x.inspect(settings)
		if files.unusable != nil && !slices.Contains(causes, files.unusable.Error()) {
			causes = append(causes, files.unusable.Error())
		}
		check(settings.Cert, files.cert)
		check(settings.CA, files.ca)
	}
	if causes != nil {
		x.Add(Finding{State: "CERT", Severity: Critical, Summary: "TLS files cannot be used, so what they last held still applies", Causes: causes})
	}
}

// inspect reads the files again only once they have changed.
func (x *Examiner) inspect(settings transport.TLS) tlsFiles {
	paths := [4]option.Path{settings.CA, settings.Cert, settings.Key, settings.CRL}
	known := x.tlsFiles[paths]
	if x.Now.Sub(known.checked) < Interval {
		return known
	}
	stamp := "stamp"
	for _, path := range paths {
		if info, err := os.Stat(string(path)); err == nil {
			stamp += fmt.Sprint(info.ModTime().UnixNano(), info.Size(), info.Mode())
		}
	}
	if stamp != known.stamp {
		known.unusable = settings.Unusable()
		known.cert, known.ca = decisive(settings.Cert, settings.Cert == settings.CA, known.cert), decisive(settings.CA, true, known.ca)
	}
	if x.tlsFiles == nil {
		x.tlsFiles = map[[4]option.Path]tlsFiles{}
	}
	known.checked, known.stamp = x.Now, stamp
	x.tlsFiles[paths] = known
	return known
}

func (x *Examiner) checkExpiry(path string, cert *x509.Certificate) {
	f := Finding{State: "CERT", Kind: "certificate", Name: path, Causes: []string{"replace the file; new connections use it at once"}}
	switch left := cert.NotAfter.Sub(x.Now); {
	case left <= 0:
		f.Severity, f.Summary = Critical, fmt.Sprintf("the certificate in %s expired %s ago", path, Span(-left))
	case left < min(expiryWarning, cert.NotAfter.Sub(cert.NotBefore)/4):
		f.Severity, f.Summary = Warning, fmt.Sprintf("the certificate in %s expires in %s", path, Span(left))
	default:
		return
	}
	x.Add(f)
}

// decisive returns the first of a chain to expire or, of several authorities, the last.
// While the file cannot be read, what it held before still applies.
func decisive(path option.Path, authorities bool, before *x509.Certificate) (found *x509.Certificate) {
	content, err := os.ReadFile(string(path))
	if err != nil {
		return before
	}
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err == nil && (found == nil || cert.NotAfter.After(found.NotAfter) == authorities) {
			found = cert
		}
	}
	return found
}
