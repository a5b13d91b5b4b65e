package lab

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// endpoint is an HTTPS address that can stop listening and start again, so that
// a client gets "connection refused" as it does from a server that is down.
type endpoint struct {
	lab         *Lab
	address     string
	ca          []byte // in PEM
	certificate tls.Certificate
	handler     http.Handler

	mu       sync.Mutex
	server   *http.Server // nil while it does not listen
	listener net.Listener
}

func (l *Lab) newEndpoint(handler http.Handler) *endpoint {
	ip := randomLoopback()
	cert, key := l.selfSigned(ip)
	certificate, err := tls.X509KeyPair(cert, key)
	l.must(err)
	port := l.freePorts(ip, 1)[0]
	e := &endpoint{lab: l, address: net.JoinHostPort(ip.String(), strconv.Itoa(port)), ca: cert, certificate: certificate, handler: handler}
	e.setListening(true)
	l.t.Cleanup(func() { e.setListening(false) })
	return e
}

func (e *endpoint) setListening(listening bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case listening && e.server == nil:
		e.startLocked()
	case !listening && e.server != nil:
		e.stopLocked()
	}
}

func (e *endpoint) dropConnections() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.server != nil {
		e.stopLocked()
		e.startLocked()
	}
}

func (e *endpoint) startLocked() {
	ctx := e.lab.t.Context()
	if ctx.Err() != nil {
		return
	}
	config := net.ListenConfig{Control: reusePort}
	listener, err := config.Listen(ctx, "tcp", e.address)
	if e.lab.failed(err) {
		return
	}
	server := &http.Server{Handler: e.handler, ErrorLog: discardLog(), TLSConfig: &tls.Config{Certificates: []tls.Certificate{e.certificate}}}
	go func() { _ = server.ServeTLS(listener, "", "") }() // until stopLocked
	e.server = server
	e.listener = listener
}

func (e *endpoint) stopLocked() {
	_ = e.listener.Close() // the server may not have taken it over yet
	_ = e.server.Close()
	e.server = nil
}

// reusePort lets a listener start while a child process, between its fork and its exec, still holds the last one.
func reusePort(_, _ string, conn syscall.RawConn) error {
	var optionErr error
	err := conn.Control(func(fd uintptr) { optionErr = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(err, optionErr)
}

func discardLog() *log.Logger { return log.New(io.Discard, "", 0) }
