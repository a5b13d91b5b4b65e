package controller

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/httpclient"
	"github.com/zedkube/zedkube/internal/source/controller/apipb"
)

const (
	apiPath       = "/api/v2/edgedevice/"
	callTimeout   = 30 * time.Second
	maxAnswerSize = 4 << 20
)

// client makes single calls, and checks the signature of each answer. It reads its
// files anew each time, so that a replaced one takes effect.
type client struct {
	cfg     config.DeviceConfig
	timeout time.Duration
	signer  *signer // nil until the controller's certificates have been checked
}

// statusError is an answer other than a success. No signature covers it.
type statusError int

func (code statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the controller answered %d %s", int(code), http.StatusText(int(code))))
}

func hasStatus(err error, codes ...statusError) bool {
	code, ok := errors.AsType[statusError](err)
	return ok && slices.Contains(codes, code)
}

func (c *client) origin() string { return strings.TrimSuffix(c.cfg.Controller.URL, "/") }

// call sends a signed request, and reads the signed answer into response.
func (c *client) call(ctx context.Context, path string, sender tls.Certificate, request, response proto.Message) error {
	answer, err := c.post(ctx, path, sender, request)
	if err != nil {
		return err
	}
	payload, err := c.open(ctx, answer)
	if err != nil {
		return err
	}
	if proto.Unmarshal(payload, response) != nil {
		return errors.New("the answer is signed, but is not of the kind that was asked for")
	}
	return nil
}

// open fetches the certificates again if the known signer will not do, since the controller may have replaced it.
func (c *client) open(ctx context.Context, answer []byte) ([]byte, error) {
	envelope, err := parseEnvelope(answer)
	if err != nil {
		return nil, err
	}
	if c.signer == nil || !c.signer.isNamedBy(envelope) || c.signer.chainsTo(c.cfg.Controller.RootFile) != nil {
		if err := c.fetchSigner(ctx); err != nil {
			return nil, err
		}
	}
	return c.signer.open(envelope)
}

func (c *client) fetchSigner(ctx context.Context) error {
	c.signer = nil
	answer, err := c.exchange(ctx, http.MethodGet, "certs", nil)
	if err == nil {
		c.signer, err = trustSigner(answer, c.cfg.Controller.RootFile)
	}
	if err != nil {
		return errors.New("certs: " + err.Error()) // not wrapped, since the status of this call says nothing of the caller's
	}
	return nil
}

// post signs a request and sends it.
func (c *client) post(ctx context.Context, path string, sender tls.Certificate, request proto.Message) ([]byte, error) {
	envelope, err := seal(request, sender)
	if err != nil {
		return nil, err
	}
	if _, registers := request.(*apipb.Registration); registers { // the controller cannot look this sender up
		envelope.SenderCert = certificateField(sender)
	}
	body, err := proto.Marshal(envelope)
	if err != nil {
		return nil, err
	}
	return c.exchange(ctx, http.MethodPost, path, body)
}

// exchange returns the body of an answer of 200 or 201. It follows no redirect: the API has none.
func (c *client) exchange(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	web, err := httpclient.New(httpclient.Options{CAFile: c.cfg.CAFile, Timeout: c.timeout})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.origin()+apiPath+path, bytes.NewReader(body))
	if err != nil {
		return nil, web.Explain(err)
	}
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-proto-binary")
	}
	answer, err := web.Fetch(request, maxAnswerSize)
	switch {
	case errors.As(err, new(*net.OpError)):
		return nil, fmt.Errorf("the controller cannot be reached: %w", err)
	case errors.Is(err, io.EOF):
		return nil, errors.New("the controller cannot be reached: the connection was closed without an answer")
	case err != nil:
		return nil, err
	case answer.Status != http.StatusOK && answer.Status != http.StatusCreated:
		return nil, statusError(answer.Status)
	}
	return answer.Body, nil
}
