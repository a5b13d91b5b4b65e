package controller

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/zedkube/zedkube/internal/source/controller/apipb"
)

// signer is the certificate that signs the controller's answers.
type signer struct {
	cert          *x509.Certificate
	intermediates *x509.CertPool
	// hash names it in an envelope. Unlike a device's, it is the sum of the PEM, exactly as served.
	hash [sha256.Size]byte
}

// trustSigner reads the controller's list of certificates. The list is signed by
// one of them, so it has to be read before its own signature can be checked.
func trustSigner(envelope *apipb.Envelope, roots *x509.CertPool) (*signer, error) {
	s, err := findSigner(envelope.GetBody().GetPayload())
	if err != nil {
		return nil, err
	}
	if err := s.chainsTo(roots); err != nil {
		return nil, err
	}
	if _, err := s.open(envelope); err != nil {
		return nil, err
	}
	return s, nil
}

func findSigner(payload []byte) (*signer, error) {
	var certificates apipb.Certificates
	if proto.Unmarshal(payload, &certificates) != nil {
		return nil, errors.New("the answer is not a list of certificates")
	}
	var signing [][]byte
	intermediates := x509.NewCertPool()
	for _, c := range certificates.List {
		switch c.Use {
		case apipb.Certificate_SIGNING:
			signing = append(signing, c.Pem)
		case apipb.Certificate_INTERMEDIATE:
			intermediates.AppendCertsFromPEM(c.Pem) // one that cannot be read breaks the chain, which is named then
		}
	}
	if len(signing) != 1 {
		return nil, fmt.Errorf("the controller lists %d signing certificates, and must list one", len(signing))
	}
	block, _ := pem.Decode(signing[0])
	if block == nil {
		return nil, errors.New("the signing certificate is not PEM")
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("the signing certificate: %w", err)
	}
	return &signer{cert: cert, intermediates: intermediates, hash: sha256.Sum256(signing[0])}, nil
}

// chainsTo keeps the default check of key usage, as EVE does. So a client's
// certificate from the same root cannot sign orders.
func (s *signer) chainsTo(roots *x509.CertPool) error {
	_, err := s.cert.Verify(x509.VerifyOptions{Roots: roots, Intermediates: s.intermediates})
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		// The library's message has the current time, which would make one fault look like many.
		return errors.New("the signing certificate or an issuer of it has expired, or is not valid yet by this node's clock")
	}
	if err != nil {
		return fmt.Errorf("the signing certificate does not chain to rootFile: %w", err)
	}
	return nil
}
