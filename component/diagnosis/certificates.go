package diagnosis

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/skidway/skidway/component/transport"
)

// expiryWarning is how long before its end a certificate is pointed out, unless that is
// more than a quarter of its life.
const expiryWarning = 30 * 24 * time.Hour

// A certificateFile is what was last read from one.
type certificateFile struct {
	read, modified time.Time
	// decisive is the certificate whose end makes the file useless, or nil.
	decisive *x509.Certificate
}

// Certificates finds those in these settings that have expired or soon will.
func (x *Examiner) Certificates(all []transport.TLS) {
	var paths []string
	var causes []string
	for _, settings := range all {
		if cause := x.unusable(settings); cause != "" && !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
		for _, path := range []string{string(settings.Cert), string(settings.CA)} {
			if path != "" && !slices.Contains(paths, path) {
				paths = append(paths, path)
				x.checkExpiry(path, x.certificate(path, path == string(settings.CA)))
			}
		}
	}
	if causes != nil {
		x.Add(Finding{State: "CERT", Severity: Critical, Summary: "TLS files cannot be used, so what they last held still applies", Causes: causes})
	}
}

// A verdict is what was last found of one set of files.
type verdict struct {
	checked      time.Time
	stamp, cause string
}

// unusable reads the files again only once they have changed.
func (x *Examiner) unusable(settings transport.TLS) string {
	paths := [4]string{string(settings.CA), string(settings.Cert), string(settings.Key), string(settings.CRL)}
	known := x.verdicts[paths]
	if x.Now.Sub(known.checked) < Interval {
		return known.cause
	}
	stamp := "stamp"
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprint(info.ModTime().UnixNano(), info.Size(), info.Mode())
		}
	}
	if stamp != known.stamp {
		known.cause = ""
		if err := settings.Unusable(); err != nil {
			known.cause = err.Error()
		}
	}
	if x.verdicts == nil {
		x.verdicts = map[[4]string]verdict{}
	}
	x.verdicts[paths] = verdict{x.Now, stamp, known.cause}
	return known.cause
}

func (x *Examiner) checkExpiry(path string, cert *x509.Certificate) {
	if cert == nil {
		return // the component reports a file that it cannot read
	}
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

// certificate returns the first of a chain to expire or, of several authorities, the last.
func (x *Examiner) certificate(path string, authorities bool) *x509.Certificate {
	known := x.certificates[path]
	if x.Now.Sub(known.read) < Interval {
		return known.decisive
	}
	known.read = x.Now
	if info, err := os.Stat(path); err == nil && !info.ModTime().Equal(known.modified) {
		known.modified, known.decisive = info.ModTime(), nil
		content, _ := os.ReadFile(path)
		for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
			cert, err := x509.ParseCertificate(block.Bytes)
			if err == nil && (known.decisive == nil || cert.NotAfter.After(known.decisive.NotAfter) == authorities) {
				known.decisive = cert
			}
		}
	}
	if x.certificates == nil {
		x.certificates = map[string]certificateFile{}
	}
	x.certificates[path] = known
	return known.decisive
}
