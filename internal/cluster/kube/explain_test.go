package kube

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestACertificateOutsideItsTimePointsToTheClock(t *testing.T) {
	issued := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	invalid := x509.CertificateInvalidError{Reason: x509.Expired, Cert: &x509.Certificate{NotBefore: issued, NotAfter: issued.AddDate(1, 0, 0)}}
	err := &url.Error{Op: "Get", URL: placeholderHost + "/api", Err: &tls.CertificateVerificationError{Err: invalid}}
	assert.Equal(t, "the API server's certificate is valid from 2026-03-01T00:00:00Z to 2027-03-01T00:00:00Z, and this host's clock is outside that", Explain(err))
}
