package controller

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
	"github.com/zedkube/zedkube/internal/source/device"
)

// refusal is a signed config that the node does not take.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// session is this node's side of the API. It is not safe for concurrent use.
type session struct {
	client client
	folder folder
	key    tls.Certificate
	uuid   string // empty until the controller has confirmed it
	token  []byte // from the last attestation

	// The last config that was accepted. The hash of any other is never sent, so
	// that a refused config is not confirmed as unchanged.
	device model.Device
	hash   string
	epoch  int64
}

func newSession(cfg config.DeviceConfig, stateDir string) *session {
	return &session{client: client{cfg: cfg, timeout: callTimeout}, folder: folderIn(stateDir)}
}

// poll brings s.device up to date. If it fails, s.device is as it was.
func (s *session) poll(ctx context.Context) error {
	if s.uuid == "" {
		if err := s.onboard(ctx); err != nil {
			return err
		}
	}
	err := s.fetchConfig(ctx)
	if hasStatus(err, http.StatusForbidden) {
		if err := s.attest(ctx); err != nil {
			return fmt.Errorf("attest: %w", err)
		}
		err = s.fetchConfig(ctx)
	}
	if isUnknownDevice(err) {
		s.uuid = "" // the controller may have lost the device
	}
	if hasStatus(err, http.StatusNotFound) { // Adam's answer until a config is stored
		return fmt.Errorf("config: %w: it has no config for the device %s yet", err, s.uuid)
	}
	if err != nil {
		return fmt.Errorf("config: %w", err)
	}
	return nil
}

func (s *session) path(endpoint string) string { return "id/" + s.uuid + "/" + endpoint }

// attest gets the token that a request for the config needs. Without a TPM there is
// nothing to put the nonce in, but asking for one is what starts an attestation.
func (s *session) attest(ctx context.Context) error {
	var response apipb.AttestResponse
	steps := []*apipb.AttestRequest{
		{Step: apipb.AttestRequest_NONCE},
		{Step: apipb.AttestRequest_QUOTE, Quote: &apipb.AttestRequest_Quote{}},
	}
	for _, step := range steps {
		if err := s.client.call(ctx, s.path("attest"), s.key, step, &response); err != nil {
			return err
		}
	}
	if code := response.GetResult().GetCode(); code != apipb.AttestResponse_SUCCESS {
		return fmt.Errorf("the controller refuses a quote without a TPM (%s); zedkube can make no other", code)
	}
	s.token = response.Result.Token
	return nil
}

func (s *session) fetchConfig(ctx context.Context) error {
	var response apipb.ConfigResponse
	err := s.client.call(ctx, s.path("config"), s.key, &apipb.ConfigRequest{Hash: s.hash, Token: s.token}, &response)
	// For an unchanged config Adam answers 304, and the specification 200 with the hash alone.
	unchanged := hasStatus(err, http.StatusNotModified) || err == nil && response.Hash == s.hash
	switch {
	case unchanged && s.hash != "":
		return nil
	case err != nil:
		return err
	case len(response.Config) == 0:
		return errors.New("the answer holds no config, nor the hash of the last one")
	}
	if err := s.accept(&response); err != nil {
		return refusal{err}
	}
	return nil
}

// accept takes a signed config, if it is this node's and no older than the last.
func (s *session) accept(response *apipb.ConfigResponse) error {
	d, err := device.Parse(response.Config)
	if err != nil {
		return err
	}
	if !strings.EqualFold(d.UUID, s.uuid) {
		err := fmt.Errorf("refused, since it is for the device %.40q and this node is %s", d.UUID, s.uuid)
		s.uuid = "" // the controller may have registered the device anew
		return err
	}
	var fields apipb.ConfigEdition
	if proto.Unmarshal(response.Config, &fields) != nil {
		return errors.New("its id.version or controller_epoch cannot be read")
	}
	version := fmt.Sprintf("%.64s", fields.GetId().GetVersion())
	if err := s.advance(edition{Timestamp: d.Timestamp, Epoch: fields.Epoch, Version: version}, d); err != nil {
		return err
	}
	s.device = d
	s.device.Timestamp = time.Time{} // the config has its place, and the plan's rule for unsigned ones must not overrule that
	s.hash = response.Hash
	s.epoch = fields.Epoch
	return nil
}

// advance stores the edition before its config is used, so that no crash lets an older one in.
func (s *session) advance(next edition, d model.Device) error {
	path := s.folder.path(enrolmentFile)
	known, err := load[enrolment](path)
	if err != nil {
		return err
	}
	known.URL, known.UUID = s.client.origin(), s.uuid
	if err := known.accept(next, d, time.Now()); err != nil {
		return err
	}
	return save(path, known)
}

// postInfos sends the device's message last, so that its content tree is known by then.
func (s *session) postInfos(ctx context.Context, infos []*apipb.Info, at time.Time) error {
	for _, info := range slices.Backward(infos) {
		info = stamped(info, at)
		info.Uuid = s.uuid
		if _, err := s.client.post(ctx, s.path("info"), s.key, info); err != nil {
			return err
		}
	}
	return nil
}
