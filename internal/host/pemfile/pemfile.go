// Package pemfile reads certificates and keys, in any encoding that package textfile knows.
package pemfile

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/zedkube/zedkube/internal/host/textfile"
)

const maxSize = 1 << 20

// Roots returns the certificates in the file, of which there must be one at least.
func Roots(path string) (*x509.CertPool, error) {
	pem, err := textfile.ReadText(path, maxSize)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

// KeyPair returns a certificate with its private key. The two may be in one file.
func KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, err := textfile.ReadText(certFile, maxSize)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := textfile.ReadText(keyFile, maxSize)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}
