package kube

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/zedkube/zedkube/internal/cluster/cache"
)

// The API server tells some causes apart only by their wording. All the code that goes by that is in this file.

// Explain returns the cause of a failed request, without the placeholder URL. It is never empty.
func Explain(err error) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		// Its own text has the current time, and so would change with each try.
		return fmt.Sprintf("the API server's certificate is valid from %s to %s, and this host's clock is outside that",
			invalid.Cert.NotBefore.UTC().Format(time.RFC3339), invalid.Cert.NotAfter.UTC().Format(time.RFC3339))
	}
	if failed, ok := errors.AsType[*url.Error](err); ok && strings.HasPrefix(failed.URL, placeholderHost+"/") {
		return failed.Err.Error()
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && err.Error() == "" {
		code := int(status.Status().Code)
		return fmt.Sprintf("the API server has answered %d %s", code, http.StatusText(code))
	}
	return cmp.Or(err.Error(), "an error without a message")
}

// IsUnreachable reports whether a request has failed for want of a working API server.
// A node may go down on the strength of this, so any error that is not known to mean
// that is false: a bad kubeconfig or certificate, a refusal, throttling, a failed webhook.
//
// A server that has lost etcd's quorum counts, since that is what the last node of a site is left with. With two of three members
// killed under kube-apiserver 1.34.3, writes failed after 7 s, reads hung and watches stayed silent, so it showed only after 35 s.
func IsUnreachable(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return isOutOfService(status)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound // an unknown name is a mistake in the kubeconfig
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		// A TLS alert has the Op "remote error", and comes from a live server.
		_, badAddress := errors.AsType[*net.AddrError](err)
		return !badAddress && slices.Contains([]string{"dial", "read", "write"}, failed.Op)
	}
	_, streamReset := errors.AsType[http2.StreamError](err)
	connectionLost := streamReset || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
	timedOut := errors.Is(err, cache.ErrNoAnswer) || errors.Is(err, context.DeadlineExceeded) || utilnet.IsTimeout(err)
	return connectionLost || timedOut
}

// isOutOfService recognises the answers that are left once etcd has lost its quorum,
// as on the last node of a site that powers off. They come from an API server that
// cannot reach its storage, or from what stands in front of one that has exited: a
// load balancer, or the supervisor of k3s.
func isOutOfService(err *apierrors.StatusError) bool {
	status := err.Status()
	switch status.Code {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusInternalServerError:
		// The API server passes on etcd's errors as text, with no reason of their own.
		return strings.HasPrefix(status.Message, "etcdserver: no leader") ||
			strings.HasPrefix(status.Message, "etcdserver: request timed out") ||
			strings.HasPrefix(status.Message, "rpc error: code = Unavailable") ||
			strings.HasPrefix(status.Message, "rpc error:") && strings.HasSuffix(status.Message, "context deadline exceeded")
	case http.StatusTooManyRequests:
		// Since Kubernetes 1.31, a watch cache that has lost etcd says this.
		return strings.Contains(status.Message, "storage is (re)initializing")
	}
	return false
}

// IsNotPermitted tells the authorizer's refusal from that of admission.
func IsNotPermitted(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot ")
}

// IsRefusedByPolicy reports whether the ValidatingAdmissionPolicy of that name has refused the request.
func IsRefusedByPolicy(err error, name string) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+name+"'")
}

// IgnoreGone makes removing an object succeed when it is gone, or when one with another UID has taken its name.
func IgnoreGone(err error) error {
	replaced := apierrors.IsConflict(err) && strings.Contains(err.Error(), "UID in")
	if apierrors.IsNotFound(err) || replaced {
		return nil
	}
	return err
}

// Admitted makes the dry run of a creation succeed if only the object that is to go first stands in its way.
// The API server looks for the name only after admission, and checks a quota last, which still counts that object.
func Admitted(err error) error {
	overQuota := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
	if apierrors.IsAlreadyExists(err) || overQuota {
		return nil
	}
	return err
}
