package controllertest

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"time"
)

const protoType = "application/x-proto-binary"

// handler runs under the mutex. It gets the request's AuthContainer.
type handler func(r *http.Request, envelope message) (status int, answer message)

// deviceHandler gets the payload of a device whose signature has been checked.
type deviceHandler func(d *device, payload message) (status int, answer message)

func (c *Controller) routes() http.Handler {
	const api = " /api/v2/edgedevice/"
	mux := http.NewServeMux()
	mux.Handle("GET"+api+"certs", c.serve(c.certs))
	mux.Handle("POST"+api+"register", c.serve(c.register))
	mux.Handle("POST"+api+"uuid", c.serve(c.authenticated(c.uuid)))
	mux.Handle("POST"+api+"id/{uuid}/attest", c.serve(c.authenticated(c.attest)))
	mux.Handle("POST"+api+"id/{uuid}/config", c.serve(c.authenticated(c.config)))
	mux.Handle("POST"+api+"id/{uuid}/info", c.serve(c.authenticated(c.info)))
	return mux
}

func (c *Controller) serve(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		defer c.lock()()
		switch {
		case err != nil || c.fault == Away:
			panic(http.ErrAbortHandler)
		case c.fault == Busy:
			w.WriteHeader(http.StatusServiceUnavailable)
		case (r.Method == http.MethodPost) != (r.Header.Get("Content-Type") == protoType):
			w.WriteHeader(http.StatusUnsupportedMediaType)
		default:
			status, answer := handle(r, body)
			w.Header().Set("Content-Type", protoType)
			w.WriteHeader(status)
			_, _ = w.Write(answer) // the device may have gone
		}
	}
}

func (c *Controller) byDialect(spec, adam int) int {
	if c.dialect == Adam {
		return adam
	}
	return spec
}

func (c *Controller) authenticated(handle deviceHandler) handler {
	return func(r *http.Request, envelope message) (int, message) {
		for _, d := range c.devices {
			if d.cert == nil {
				continue
			}
			hash := sha256.Sum256(d.cert.Raw)
			if envelope.number(2) != 2 || !bytes.Equal(envelope.bytes(3), hash[:]) {
				continue
			}
			if !signedBy(envelope, d.cert) {
				return http.StatusUnauthorized, nil
			}
			if uuid := r.PathValue("uuid"); c.dialect == Spec && uuid != "" && uuid != d.uuid { // Adam goes by the signature alone
				return http.StatusBadRequest, nil
			}
			return handle(d, envelope.bytes(1).bytes(1))
		}
		return c.byDialect(http.StatusBadRequest, http.StatusUnauthorized), nil
	}
}

// listedSigner makes a new certificate each time that it is a faulty one.
func (c *Controller) listedSigner() identity {
	switch c.fault {
	case ForeignSigner:
		return identity{}.issueCA("another root").issue("signing", newECDSAKey(), x509.Certificate{})
	case ExpiredSigner:
		return c.intermediate.issue("signing", newECDSAKey(), x509.Certificate{NotAfter: time.Now().Add(-time.Hour)})
	case ClientSigner:
		return c.intermediate.issue("client", newECDSAKey(), x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	}
	return c.signer
}

func (c *Controller) certs(*http.Request, message) (int, message) {
	const signing, intermediate, ecdh = 1, 2, 3
	entry := func(id identity, certType uint64) message {
		hash := sha256.Sum256(c.servedPEM(id))
		return message{}.withNumber(1, 1).withBytes(2, hash[:16]).withNumber(3, certType).withBytes(4, c.servedPEM(id))
	}
	signer := c.listedSigner()
	list := message{}.withBytes(1, entry(c.intermediate.issue("encryption", newECDSAKey(), x509.Certificate{}), ecdh))
	list = list.withBytes(1, entry(signer, signing)).withBytes(1, entry(c.intermediate, intermediate))
	return http.StatusOK, c.seal(list, signer)
}

func (c *Controller) register(_ *http.Request, envelope message) (int, message) {
	payload := envelope.bytes(1).bytes(1)
	onboarding := decodeCert(envelope.bytes(5))
	cert := decodeCert(payload.bytes(2))
	d := c.devices[payload.text(3)]
	switch {
	case onboarding == nil || cert == nil:
		return c.byDialect(http.StatusUnprocessableEntity, http.StatusBadRequest), nil
	case len(envelope.bytes(3)) == 0 || !signedBy(envelope, onboarding):
		return http.StatusUnauthorized, nil
	case d == nil || !onboarding.Equal(c.onboarding.cert):
		return http.StatusForbidden, nil
	case d.cert == nil:
		d.cert = cert
		return http.StatusCreated, nil
	case d.cert.Equal(cert):
		return c.byDialect(http.StatusOK, http.StatusConflict), nil
	}
	return http.StatusConflict, nil
}

func (c *Controller) uuid(d *device, _ message) (int, message) {
	return http.StatusOK, c.seal(message{}.withText(1, d.uuid), c.listedSigner())
}

func (c *Controller) attest(d *device, request message) (int, message) {
	const nonce, quote = 2, 3
	const success, nonceMismatch, quoteFailed = 1, 2, 4
	response := message{}.withNumber(1, uint64(request.number(1)))
	switch step := request.number(1); {
	case step == nonce:
		d.nonce = true
		response = response.withBytes(2, message{}.withText(1, rand.Text()))
	case step != quote || len(request.list(2)) == 0:
		return c.byDialect(http.StatusUnprocessableEntity, http.StatusBadRequest), nil
	case c.fault == NeedsTPM:
		response = response.withBytes(3, message{}.withNumber(1, quoteFailed))
	case c.dialect == Spec && !d.nonce:
		response = response.withBytes(3, message{}.withNumber(1, nonceMismatch))
	default:
		d.nonce = false
		d.token = rand.Text()
		response = response.withBytes(3, message{}.withNumber(1, success).withText(2, d.token))
	}
	return http.StatusCreated, c.seal(response, c.listedSigner())
}

func (c *Controller) config(d *device, request message) (int, message) {
	if d.config == nil {
		return http.StatusNotFound, nil
	}
	if d.token == "" || request.text(2) != d.token {
		return http.StatusForbidden, nil
	}
	d.polls++
	if d.replay != nil {
		return http.StatusOK, d.replay
	}
	config := c.encodeConfig(d)
	hash := fmt.Sprintf("%x", sha256.Sum256(config))
	switch {
	case request.text(1) != hash:
		d.served = c.sealConfig(message{}.withBytes(1, config).withText(2, hash))
		return http.StatusOK, d.served
	case c.dialect == Adam:
		return http.StatusNotModified, nil
	}
	return http.StatusOK, c.sealConfig(message{}.withText(2, hash))
}

func (c *Controller) sealConfig(response message) message {
	switch c.fault {
	case BadSignature:
		changed := bytes.Clone(response)
		changed[len(changed)-1]++
		return bytes.Replace(c.seal(response, c.signer), response, changed, 1)
	case UnlistedSigner:
		return c.seal(response, c.intermediate.issue("signing", newECDSAKey(), x509.Certificate{}))
	}
	return c.seal(response, c.listedSigner())
}

func (c *Controller) info(d *device, info message) (int, message) {
	const deviceInfo, contentTreeInfo = 1, 8
	switch kind := info.number(1); {
	case c.fault == RefusesInfo:
		return c.byDialect(http.StatusUnprocessableEntity, http.StatusBadRequest), nil
	case kind == deviceInfo && info.text(2) == d.uuid:
		d.reports = append(d.reports, decodeReport(info))
	case kind == contentTreeInfo && info.text(2) == d.uuid:
		d.downloads = append(d.downloads, decodeDownload(info.bytes(14)))
	default:
		return c.byDialect(http.StatusUnprocessableEntity, http.StatusBadRequest), nil
	}
	return http.StatusCreated, nil
}
