// Package controllertest is a controller for tests, which speaks EVE's device API v2.
// It shares no code with the product: it does its own encoding, signing and checking.
package controllertest

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// Dialect is one of the two ways in which controllers behave.
type Dialect string

// The dialects.
const (
	// Spec follows APIv2.md of lf-edge/eve-api. It signs with ECDSA, and dates its configs.
	Spec Dialect = "spec"
	// Adam follows the handlers of lf-edge/adam. It signs with RSA, and dates no config.
	Adam Dialect = "adam"
)

// Fault is something that goes wrong until it is lifted.
type Fault string

// The faults.
const (
	NoFault Fault = ""
	// Away drops each connection without an answer.
	Away Fault = "away"
	// Busy answers 503.
	Busy Fault = "busy"
	// BadSignature changes each config after it has been signed.
	BadSignature Fault = "bad signature"
	// UnlistedSigner signs configs with a certificate from the right root, which is not the one that it lists.
	UnlistedSigner Fault = "unlisted signer"
	// ForeignSigner lists and uses a certificate from another root.
	ForeignSigner Fault = "foreign signer"
	// ExpiredSigner lists and uses a certificate that has expired.
	ExpiredSigner Fault = "expired signer"
	// ClientSigner lists and uses a client's certificate from the right root.
	ClientSigner Fault = "client signer"
	// NeedsTPM refuses a quote without PCRs.
	NeedsTPM Fault = "needs a TPM"
	// RefusesInfo answers each report with 422, or as Adam with 400.
	RefusesInfo Fault = "refuses info"
)

// Controller is a running controller. Its methods are safe for concurrent use.
type Controller struct {
	dialect Dialect
	server  *http.Server
	address string

	root, intermediate, tlsRoot, onboarding identity

	mu      sync.Mutex // guards the rest
	signer  identity
	fault   Fault
	devices map[string]*device // by serial
}

// Start listens on the address, such as 127.0.0.1:0. Its TLS certificate is for the
// address that it gets, and for the other IP addresses under which devices reach it.
func Start(dialect Dialect, address string, reachedAt ...net.IP) (*Controller, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	c := &Controller{dialect: dialect, address: listener.Addr().String(), devices: map[string]*device{}}
	c.root = identity{}.issueCA("signing root")
	c.intermediate = c.root.issueCA("intermediate")
	c.tlsRoot = identity{}.issueCA("TLS root")
	c.onboarding = identity{}.issue("onboarding", newECDSAKey(), x509.Certificate{})
	c.RotateSigner()

	ips := append([]net.IP{listener.Addr().(*net.TCPAddr).IP}, reachedAt...)
	server := c.tlsRoot.issue("controller", newECDSAKey(), x509.Certificate{IPAddresses: ips})
	settings := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{server.cert.Raw}, PrivateKey: server.key}}}
	c.server = &http.Server{Handler: c.routes(), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = c.server.Serve(tls.NewListener(listener, settings)) }() // it ends with Close
	return c, nil
}

// Close stops the controller.
func (c *Controller) Close() { _ = c.server.Close() }

// URL is the value for deviceConfig.controller.url.
func (c *Controller) URL() string { return "https://" + c.address }

// The names of the files that a device needs.
const (
	CAFile          = "controller-tls.pem"
	RootFile        = "controller-root.pem"
	OnboardCertFile = "onboard.cert.pem"
	OnboardKeyFile  = "onboard.key.pem"
)

// Files returns what a device needs, by name.
func (c *Controller) Files() map[string][]byte {
	return map[string][]byte{
		CAFile:          certPEM(c.tlsRoot),
		RootFile:        certPEM(c.root),
		OnboardCertFile: certPEM(c.onboarding),
		OnboardKeyFile:  keyPEM(c.onboarding),
	}
}

// SetFault replaces the fault.
func (c *Controller) SetFault(fault Fault) {
	defer c.lock()()
	c.fault = fault
}

// RotateSigner replaces the signing certificate.
func (c *Controller) RotateSigner() {
	newKey := newECDSAKey
	if c.dialect == Adam {
		newKey = newRSAKey
	}
	signer := c.intermediate.issue("signing", newKey(), x509.Certificate{})
	defer c.lock()()
	c.signer = signer
}

// Restore acts as after a restore from a backup: the epoch rises, the versions
// start again, and the tokens and reports are lost.
func (c *Controller) Restore() {
	defer c.lock()()
	for _, d := range c.devices {
		d.epoch++
		d.version = "0"
		d.token = ""
		d.reports = nil
		d.downloads = nil
	}
}

func (c *Controller) lock() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}
