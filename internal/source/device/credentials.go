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

// credentials authenticate the controller and this node to each other. They are
// read anew for each fetch, so that a rotated file takes effect.
type credentials struct {
	roots         *x509.CertPool // nil: the system's
	certificates  []tls.Certificate
	authorization string
}

func loadCredentials(cfg config.DeviceConfig, user *url.Userinfo) (c credentials, err error) {
	if cfg.CAFile != "" {
		c.roots, err = loadRoots(cfg.CAFile)
		if err != nil {
			return c, fmt.Errorf("caFile: %w", err)
		}
	}
	if cfg.CertFile != "" {
		c.certificates, err = loadCertificate(cfg.CertFile, cfg.KeyFile)
		if err != nil {
			return c, fmt.Errorf("certFile and keyFile: %w", err)
		}
	}
	if cfg.TokenFile != "" {
		token, err := loadToken(cfg.TokenFile)
		if err != nil {
			return c, fmt.Errorf("tokenFile: %w", err)
		}
		c.authorization = "Bearer " + token
	} else if user != nil {
		password, _ := user.Password()
		c.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	}
	return c, nil
}

func loadRoots(path string) (*x509.CertPool, error) {
	pem, err := textfile.ReadText(path, maxCredentialSize)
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
	cert, err := textfile.ReadText(certFile, maxCredentialSize)
	if err != nil {
		return nil, err
	}
	key, err := textfile.ReadText(keyFile, maxCredentialSize)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	return []tls.Certificate{pair}, err
}

func loadToken(path string) (string, error) {
	data, err := textfile.ReadText(path, maxCredentialSize)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold the token alone, as one word of ASCII", path)
	}
	return token, nil
}
