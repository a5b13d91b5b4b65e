package controller

import (
	"context"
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
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
	"github.com/zedkube/zedkube/internal/source/device"
)

// isUnknownDevice covers both controllers: the specification answers 400, and Adam 401.
func isUnknownDevice(err error) bool {
	return hasStatus(err, http.StatusBadRequest, http.StatusUnauthorized)
}

// onboard learns the device's UUID. It registers only a device that the controller
// does not know, since Adam answers a repeated registration with 409.
func (s *session) onboard(ctx context.Context) (err error) {
	s.key, err = s.folder.deviceKey()
	if err != nil {
		return err
	}
	// Nothing is sent to a server that cannot show the controller's certificates.
	if err := s.client.fetchSigner(ctx); err != nil {
		return err
	}
	uuid, err := s.askUUID(ctx)
	if isUnknownDevice(err) {
		if err := s.register(ctx); err != nil {
			return fmt.Errorf("register: %w", err)
		}
		uuid, err = s.askUUID(ctx)
	}
	if err == nil {
		err = s.enrol(uuid)
	}
	if err != nil {
		return fmt.Errorf("uuid: %w", err)
	}
	s.uuid = uuid
	return nil
}

func (s *session) askUUID(ctx context.Context) (string, error) {
	var response apipb.UUIDResponse
	if err := s.client.call(ctx, "uuid", s.key, &apipb.UUIDRequest{}, &response); err != nil {
		return "", err
	}
	if !device.IsUUID(response.Uuid) {
		return "", fmt.Errorf("%.40q is not a UUID", response.Uuid)
	}
	return response.Uuid, nil
}

func (s *session) register(ctx context.Context) error {
	cfg := s.client.cfg.Controller
	if cfg.OnboardCertFile == "" {
		return fmt.Errorf("the controller does not know this node; give it %s, or set onboardCertFile", s.folder.path(certFile))
	}
	onboarding, serial, err := readOnboarding(cfg)
	if err != nil {
		return err
	}
	_, err = s.client.post(ctx, "register", onboarding, &apipb.Registration{DeviceCert: certificateField(s.key), Serial: serial})
	switch {
	case hasStatus(err, http.StatusForbidden):
		return fmt.Errorf("%w: it does not list this onboarding certificate with the serial %q", err, serial)
	case hasStatus(err, http.StatusConflict):
		return fmt.Errorf("%w: another device key has the serial %q; delete that device there", err, serial)
	}
	return err
}

func readOnboarding(cfg config.Controller) (onboarding tls.Certificate, serial string, err error) {
	onboarding, err = textfile.KeyPair(cfg.OnboardCertFile, cfg.OnboardKeyFile)
	if err != nil {
		return onboarding, "", fmt.Errorf("onboardCertFile and onboardKeyFile: %w", err)
	}
	serial, err = readSerial(cfg)
	return onboarding, serial, err
}

func readSerial(cfg config.Controller) (string, error) {
	if cfg.Serial != "" {
		return cfg.Serial, nil
	}
	text, err := textfile.ReadText(cfg.SerialFile, maxStateSize)
	serial := strings.TrimSpace(string(text))
	if err == nil && serial == "" {
		err = errors.New(cfg.SerialFile + " is empty")
	}
	if err != nil {
		return "", fmt.Errorf("serial is not set, and serialFile has none: %w", err)
	}
	return serial, nil
}

// enrol stores the first UUID that a controller gives, and refuses any other from it.
// Otherwise another node's answers, replayed in their order, would give this one its orders.
func (s *session) enrol(uuid string) error {
	path := s.folder.path(enrolmentFile)
	known, err := load[enrolment](path)
	if err != nil {
		return err
	}
	url := s.client.origin()
	switch sameDevice := strings.EqualFold(known.UUID, uuid); {
	case known.URL == url && !sameDevice:
		return fmt.Errorf("the controller calls this node %s, but it is enrolled as %s; if it has been registered anew, delete %s", uuid, known.UUID, path)
	case !sameDevice:
		known = enrolment{}
	}
	known.URL, known.UUID = url, uuid // the controller may have moved
	return save(path, known)
}

// The files of a folder.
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
	_ = host.WriteIfChanged(f.path(certFile), certificatePEM(pair.Certificate[0])) // the agent does not need the copy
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
	return host.WriteIfChanged(path, data)
}
