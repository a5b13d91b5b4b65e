package device

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/textfile"
)

const maxCredentialSize = 1 << 20

// identity is whom we trust, and what we show. It is read anew for each fetch,
// so that a rotated file takes effect.
type identity struct {
	roots         *x509.CertPool // nil: the system's
	certificates  []tls.Certificate
	authorization string
}

func (id identity) tls() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: id.roots, Certificates: id.certificates}
}

func loadIdentity(cfg config.DeviceConfig, user *url.Userinfo) (id identity, err error) {
	if cfg.CAFile != "" {
		if id.roots, err = loadRoots(cfg.CAFile); err != nil {
			return id, fmt.Errorf("caFile: %w", err)
		}
	}
	if cfg.CertFile != "" {
		if id.certificates, err = loadCertificate(cfg.CertFile, cfg.KeyFile); err != nil {
			return id, fmt.Errorf("certFile and keyFile: %w", err)
		}
	}
	if cfg.TokenFile != "" {
		token, err := loadToken(cfg.TokenFile)
		if err != nil {
			return id, fmt.Errorf("tokenFile: %w", err)
		}
		id.authorization = "Bearer " + token
	} else if user != nil {
		password, _ := user.Password()
		id.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	}
	return id, nil
}

func loadRoots(path string) (*x509.CertPool, error) {
	pem, err := readText(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

func loadCertificate(certFile, keyFile string) ([]tls.Certificate, error) {
	cert, err := readText(certFile)
	if err != nil {
		return nil, err
	}
	key, err := readText(keyFile)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	return []tls.Certificate{pair}, err
}

func loadToken(path string) (string, error) {
	data, err := readText(path)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold the token alone, as one word of ASCII", path)
	}
	return token, nil
}

func readText(path string) ([]byte, error) {
	data, err := textfile.Read(path, maxCredentialSize)
	if err != nil {
		return nil, err
	}
	if data, err = textfile.Decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}
