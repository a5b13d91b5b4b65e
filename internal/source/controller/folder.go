package controller

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/textfile"
)

// The files of a folder. They are apart from the record, so that an older agent leaves them as they are.
const (
	keyFile       = "device.key.pem"  // the key and its certificate, so that one write stores both
	certFile      = "device.cert.pem" // a copy of the certificate, for people
	enrolmentFile = "enrolment.json"
	bootFile      = "boot.json"

	maxStateSize = 64 << 10
)

// folder holds what this source keeps through boots.
type folder string

func folderIn(stateDir string) folder { return folder(filepath.Join(stateDir, "controller")) }

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// deviceKey makes the key at the first call. It never replaces one, since a controller knows a device by nothing else.
func (f folder) deviceKey() (tls.Certificate, error) {
	path := f.path(keyFile)
	pair, err := textfile.KeyPair(path, path)
	if errors.Is(err, fs.ErrNotExist) {
		pair, err = createKey(path)
	}
	if err != nil {
		return pair, fmt.Errorf("the device key %s: %w", path, err)
	}
	want := certificatePEM(pair.Certificate[0])
	if got, _ := os.ReadFile(f.path(certFile)); string(got) != string(want) {
		_ = host.WriteDurably(f.path(certFile), want) // the agent does not need the copy
	}
	return pair, nil
}

func createKey(path string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	// The dates are fixed: the clock may not be set yet, and the API cannot renew a certificate.
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "zedkube device"},
		NotBefore: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:  time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:  x509.KeyUsageDigitalSignature,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	both := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), certificatePEM(cert)...)
	return tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: key}, host.WriteDurably(path, both)
}

// stored is what a folder keeps as JSON. Both are stored formats: only add to them.
type stored interface{ enrolment | boot }

// load returns the zero value if there is no file.
func load[T stored](path string) (value T, err error) {
	data, err := textfile.ReadText(path, maxStateSize)
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return *new(T), fmt.Errorf("%s is damaged; delete it: %w", path, err)
	}
	return value, nil
}

func save[T stored](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return host.WriteDurably(path, data)
}
