package controllertest

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"math/big"
	"time"
)

// identity is a certificate and its key.
type identity struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// must is for calls that fail only if this package is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newECDSAKey() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func newRSAKey() crypto.Signer { return must(rsa.GenerateKey(rand.Reader, 2048)) }

// issue signs a certificate. The zero identity makes a self-signed one.
func (issuer identity) issue(name string, key crypto.Signer, template x509.Certificate) identity {
	template.Subject = pkix.Name{CommonName: name}
	template.BasicConstraintsValid = true
	template.NotBefore = time.Unix(0, 0) // a guest's clock may be far behind
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().AddDate(10, 0, 0)
	}
	if issuer.cert == nil {
		issuer = identity{cert: &template, key: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, issuer.cert, key.Public(), issuer.key))
	return identity{cert: must(x509.ParseCertificate(der)), key: key}
}

func (issuer identity) issueCA(name string) identity {
	return issuer.issue(name, newECDSAKey(), x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign})
}

func certPEM(id identity) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.cert.Raw})
}

func keyPEM(id identity) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(id.key))})
}

// decodeCert reads PEM in base64. It returns nil for anything else.
func decodeCert(field []byte) *x509.Certificate {
	text, _ := base64.StdEncoding.DecodeString(string(field))
	block, _ := pem.Decode(text)
	if block == nil {
		return nil
	}
	cert, _ := x509.ParseCertificate(block.Bytes)
	return cert
}

// servedPEM differs between the dialects, so a device must hash what it is given.
func (c *Controller) servedPEM(id identity) []byte {
	if c.dialect == Adam {
		return bytes.TrimSpace(certPEM(id))
	}
	return certPEM(id)
}

// seal makes an AuthContainer.
func (c *Controller) seal(payload message, signer identity) message {
	digest := sha256.Sum256(payload)
	var signature []byte
	if key, ok := signer.key.(*ecdsa.PrivateKey); ok {
		r, s, _ := ecdsa.Sign(rand.Reader, key, digest[:]) // it fails only for a bad key
		signature = make([]byte, 64)
		r.FillBytes(signature[:32])
		s.FillBytes(signature[32:])
	} else {
		signature = must(signer.key.Sign(rand.Reader, digest[:], crypto.SHA256))
	}
	sender := sha256.Sum256(c.servedPEM(signer))
	envelope := message{}.withBytes(1, message{}.withBytes(1, payload))
	if c.dialect == Adam {
		return envelope.withNumber(2, 2).withBytes(3, sender[:]).withBytes(4, signature)
	}
	return envelope.withNumber(2, 1).withBytes(3, sender[:16]).withBytes(4, signature)
}

// signedBy checks an AuthContainer's signature.
func signedBy(envelope message, cert *x509.Certificate) bool {
	payload := envelope.bytes(1).bytes(1)
	signature := envelope.bytes(4)
	key, ok := cert.PublicKey.(*ecdsa.PublicKey)
	if !ok {
		return cert.CheckSignature(x509.SHA256WithRSA, payload, signature) == nil
	}
	digest := sha256.Sum256(payload)
	return len(signature) == 64 && ecdsa.Verify(key, digest[:], new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:]))
}
