package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
)

var uuidSyntax = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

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
	if !uuidSyntax.MatchString(response.Uuid) {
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
	envelope, err := seal(&apipb.Registration{DeviceCert: certificateField(s.key), Serial: serial}, onboarding)
	if err != nil {
		return err
	}
	envelope.SenderCert = certificateField(onboarding)
	_, err = s.client.post(ctx, "register", envelope)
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
	sameDevice := strings.EqualFold(known.UUID, uuid)
	switch {
	case known.URL == url && sameDevice:
		return nil
	case known.URL == url:
		return fmt.Errorf("the controller calls this node %s, but it is enrolled as %s; if it has been registered anew, delete %s", uuid, known.UUID, path)
	case sameDevice: // the controller has moved
		known.URL, known.UUID = url, uuid
		return save(path, known)
	}
	return save(path, enrolment{URL: url, UUID: uuid})
}
