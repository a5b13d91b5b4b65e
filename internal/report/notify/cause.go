package notify

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
)

// cause describes err in our own words, so that no part of a URL can be in it.
func cause(err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the host name does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the server's certificate is not trusted")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return errors.New("timed out")
	}
	for code := http.StatusMultipleChoices; code <= http.StatusNetworkAuthenticationRequired; code++ {
		status := fmt.Sprint(code, " ", http.StatusText(code))
		if http.StatusText(code) != "" && strings.Contains(err.Error(), status) {
			return fmt.Errorf("the service answered %s", status)
		}
	}
	return errors.New("the service did not take it; try the URL with `shoutrrr send` for details")
}
