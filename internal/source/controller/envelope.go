package controller

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"

	"google.golang.org/protobuf/proto"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
)

var (
	errUnknownSigner = errors.New("the answer is signed by an unknown signer, which is not the controller's signing certificate")
	errBadSignature  = errors.New("the answer has a bad signature")
)

// seal signs a message. A device names itself by the sum of its certificate's DER.
func seal(message proto.Message, sender tls.Certificate) (*apipb.Envelope, error) {
	payload, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	signature, err := sign(sender.PrivateKey, payload)
	if err != nil {
		return nil, err
	}
	senderHash := sha256.Sum256(sender.Certificate[0])
	return &apipb.Envelope{
		Body:       &apipb.Envelope_Body{Payload: payload},
		Hash:       apipb.Envelope_ALL_32_BYTES, // Adam finds a device by no shorter one
		SenderHash: senderHash[:],
		Signature:  signature,
	}, nil
}

// parseEnvelope checks no signature. Only open may hand out what is inside.
func parseEnvelope(data []byte) (*apipb.Envelope, error) {
	envelope := &apipb.Envelope{}
	err := proto.Unmarshal(data, envelope)
	switch {
	case err == nil && len(envelope.Encrypted) > 0:
		return nil, errors.New("the answer is encrypted, which zedkube does not support")
	case err != nil || len(envelope.Signature) == 0:
		return nil, errors.New("the answer is not a signed envelope")
	}
	return envelope, nil
}

// open returns the payload, if the signer has signed it.
func (s *signer) open(envelope *apipb.Envelope) ([]byte, error) {
	if !s.isNamedBy(envelope) {
		return nil, errUnknownSigner
	}
	payload := envelope.GetBody().GetPayload()
	if !verify(s.cert.PublicKey, payload, envelope.Signature) {
		return nil, errBadSignature
	}
	return payload, nil
}

func (s *signer) isNamedBy(envelope *apipb.Envelope) bool {
	switch envelope.Hash {
	case apipb.Envelope_FIRST_16_BYTES:
		return bytes.Equal(envelope.SenderHash, s.hash[:16])
	case apipb.Envelope_ALL_32_BYTES:
		return bytes.Equal(envelope.SenderHash, s.hash[:])
	}
	return false
}

// sign writes an ECDSA signature as r and then s, each of the curve's size, and not as ASN.1.
func sign(key crypto.PrivateKey, payload []byte) ([]byte, error) {
	digest := sha256.Sum256(payload)
	switch key := key.(type) {
	case *rsa.PrivateKey:
		return rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	case *ecdsa.PrivateKey:
		r, s, err := ecdsa.Sign(rand.Reader, key, digest[:])
		if err != nil {
			return nil, err
		}
		size := scalarSize(&key.PublicKey)
		return append(r.FillBytes(make([]byte, size)), s.FillBytes(make([]byte, size))...), nil
	}
	return nil, fmt.Errorf("the API allows only ECDSA and RSA keys, not %T", key)
}

func verify(key crypto.PublicKey, payload, signature []byte) bool {
	digest := sha256.Sum256(payload)
	switch key := key.(type) {
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) == nil
	case *ecdsa.PublicKey:
		size := scalarSize(key)
		if len(signature) != 2*size {
			return false
		}
		return ecdsa.Verify(key, digest[:], new(big.Int).SetBytes(signature[:size]), new(big.Int).SetBytes(signature[size:]))
	}
	return false
}

func scalarSize(key *ecdsa.PublicKey) int { return (key.Params().BitSize + 7) / 8 }

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// certificateField is how a registration carries both of its certificates: as PEM, encoded once more.
func certificateField(pair tls.Certificate) []byte {
	return base64.StdEncoding.AppendEncode(nil, certificatePEM(pair.Certificate[0]))
}

// signer is the certificate that signs the controller's answers.
type signer struct {
	cert          *x509.Certificate
	intermediates *x509.CertPool
	// hash names it in an envelope. Unlike a device's, it is the sum of the PEM, exactly as served.
	hash [sha256.Size]byte
}

// trustSigner reads the controller's list of certificates. The list is signed by
// one of them, so it has to be read before its own signature can be checked.
func trustSigner(answer []byte, rootFile string) (*signer, error) {
	envelope, err := parseEnvelope(answer)
	if err != nil {
		return nil, err
	}
	s, err := findSigner(envelope.GetBody().GetPayload())
	if err != nil {
		return nil, err
	}
	if err := s.chainsTo(rootFile); err != nil {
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
func (s *signer) chainsTo(rootFile string) error {
	roots, err := textfile.Roots(rootFile)
	if err != nil {
		return fmt.Errorf("rootFile: %w", err)
	}
	_, err = s.cert.Verify(x509.VerifyOptions{Roots: roots, Intermediates: s.intermediates})
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		// The library's message has the current time, which would make one fault look like many.
		return errors.New("the signing certificate or an issuer of it has expired, or is not valid yet by this node's clock")
	}
	if err != nil {
		return fmt.Errorf("the signing certificate does not chain to rootFile: %w", err)
	}
	return nil
}
