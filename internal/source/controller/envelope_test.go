package controller

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/zedkube/zedkube/internal/source/controller/apipb"
)

// One value in 256 has a zero in front, which must not be left out.
func TestAnECDSASignatureHasAFixedWidth(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	for padded := false; !padded; {
		signature, err := sign(key, nil)
		require.NoError(t, err)
		require.Len(t, signature, 64)
		require.True(t, verify(key.Public(), nil, signature))
		padded = signature[0] == 0
	}
}

func TestOtherKeysAndEncryptionAreNamed(t *testing.T) {
	_, err := sign(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), nil)
	assert.ErrorContains(t, err, "only ECDSA and RSA")
	data, err := proto.Marshal(&apipb.Envelope{Encrypted: []byte{1}, Signature: []byte{1}})
	require.NoError(t, err)
	_, err = parseEnvelope(data)
	assert.ErrorContains(t, err, "encrypted")
}

// FuzzEnvelope checks that no bytes panic, open to a payload that was not signed, or
// pass for the controller's certificates. Each process has keys of its own, so the
// input is also laid over the genuine envelopes, as a mask and as a signature.
func FuzzEnvelope(f *testing.F) {
	ecdsaKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(f, err)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(f, err)
	foreignRoot := filepath.Join(f.TempDir(), "root.pem")
	_, err = createKey(foreignRoot)
	require.NoError(f, err)
	genuine := map[*signer]*apipb.Envelope{}
	for _, key := range []crypto.Signer{ecdsaKey, rsaKey} {
		der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
		require.NoError(f, err)
		list := &apipb.Certificates{List: []*apipb.Certificate{{Use: apipb.Certificate_SIGNING, Pem: certificatePEM(der)}}}
		envelope, err := seal(list, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key})
		require.NoError(f, err)
		hash := sha256.Sum256(certificatePEM(der))
		envelope.SenderHash = hash[:]
		s, err := findSigner(envelope.Body.Payload)
		require.NoError(f, err)
		_, err = s.open(envelope)
		require.NoError(f, err)
		genuine[s] = envelope
		f.Add(encode(f, envelope), uint16(0))
	}
	f.Add([]byte{}, uint16(0))
	f.Add([]byte{1}, uint16(100))

	f.Fuzz(func(t *testing.T, data []byte, offset uint16) {
		for s, signed := range genuine {
			masked := encode(t, signed)
			for i, b := range data {
				masked[(int(offset)+i)%len(masked)] ^= b
			}
			resigned := proto.CloneOf(signed)
			resigned.Signature = data
			for _, input := range [][]byte{data, masked, encode(t, resigned)} {
				envelope, err := parseEnvelope(input)
				if err != nil {
					continue
				}
				if payload, err := s.open(envelope); err == nil {
					require.Equal(t, signed.Body.Payload, payload)
				}
				_, err = trustSigner(input, foreignRoot)
				require.Error(t, err)
			}
		}
	})
}

func encode(t testing.TB, envelope *apipb.Envelope) []byte {
	data, err := proto.Marshal(envelope)
	require.NoError(t, err)
	return data
}
