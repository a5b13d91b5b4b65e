package device

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/pemfile"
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
		c.roots, err = pemfile.Roots(cfg.CAFile)
		if err != nil {
			return c, fmt.Errorf("caFile: %w", err)
		}
	}
	if cfg.CertFile != "" {
		pair, err := pemfile.KeyPair(cfg.CertFile, cfg.KeyFile)
		if err != nil {
			return c, fmt.Errorf("certFile and keyFile: %w", err)
		}
		c.certificates = []tls.Certificate{pair}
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
