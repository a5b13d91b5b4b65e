// Package fleetlock serves the FleetLock protocol to this node's Zincati, and
// grants the lock only while the node is drained.
package fleetlock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Source is the name under which the client's request is recorded.
const Source = "fleetlock"

const (
	// maxWait is how long one call waits for the drain. The client then asks again.
	maxWait    = 25 * time.Second
	ioTimeout  = 10 * time.Second
	maxClients = 32
)

// Agent is what takes the node's requests.
type Agent interface {
	// Submit returns once the command is recorded and Status reflects it, or
	// says why it is refused.
	Submit(ctx context.Context, command model.Request) error
	// Status returns the status, and a channel that closes when it changes.
	Status() (ds.DrainStatus, <-chan struct{})
}

// Serve answers on listener until ctx ends, and then closes it.
func Serve(ctx context.Context, listener net.Listener, agent Agent, callers *Callers) error {
	server := &http.Server{
		Handler:           handler{agent: agent, admit: callers.admit, maxWait: maxWait},
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: ioTimeout,
		ReadTimeout:       maxWait + ioTimeout, // its expiry would cancel a waiting call
		WriteTimeout:      maxWait + ioTimeout,
		IdleTimeout:       ioTimeout,
		MaxHeaderBytes:    maxBody,
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(netutil.LimitListener(listener, maxClients)) }()
	select {
	case err := <-ended:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		_ = server.Close() // some client is stalling
	}
	<-ended
	return nil
}

type handler struct {
	agent   Agent
	admit   func(*http.Request) *failure
	maxWait time.Duration
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if f := h.answer(w, r); f != nil {
		f.write(w)
	}
}

func (h handler) answer(w http.ResponseWriter, r *http.Request) *failure {
	var endpoint func(context.Context, string) *failure
	switch r.URL.Path {
	case "/v1/pre-reboot":
		endpoint = h.lock
	case "/v1/steady-state":
		endpoint = h.unlock
	default:
		return fail(http.StatusNotFound, kindNotFound, "use /v1/pre-reboot or /v1/steady-state")
	}
	id, f := clientID(w, r)
	if f != nil {
		return f
	}
	if f := h.admit(r); f != nil {
		return f
	}
	ctx, cancel := context.WithTimeout(r.Context(), h.maxWait)
	defer cancel()
	return endpoint(ctx, id)
}

func (h handler) lock(ctx context.Context, client string) *failure {
	status, _ := h.agent.Status()
	if owner := holder(status); owner == "" || owner == client {
		request := model.Request{ID: client, Origin: model.Origin{Source: Source}, Kind: model.KindDrainForReboot}
		request.Detail = "client " + phrase.Line(client)
		if err := h.agent.Submit(ctx, request); err != nil {
			return fail(http.StatusServiceUnavailable, kindUnavailable, "the request was not accepted: %s", phrase.Line(err.Error()))
		}
	}
	for {
		status, changed := h.agent.Status()
		switch owner := holder(status); {
		case owner != "" && owner != client:
			return fail(http.StatusLocked, kindLockHeld, "this node is being drained for client %s", phrase.Line(owner))
		case owner == client && status.Phase == ds.Complete:
			return nil
		case owner == "" || status.Phase == ds.Failed:
			return fail(http.StatusConflict, kindDrainFailed, "%s", failureMessage(status))
		case ctx.Err() != nil:
			return fail(http.StatusLocked, kindDraining, "%s", waitingMessage(status))
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// unlock succeeds also if the client holds no lock. A client unlocks at
// every start, and looks for updates only once that has worked.
func (h handler) unlock(ctx context.Context, client string) *failure {
	status, _ := h.agent.Status()
	if owner := holder(status); owner != "" && owner != client {
		return nil
	}
	err := h.agent.Submit(ctx, model.Request{Origin: model.Origin{Source: Source}, Kind: model.KindWithdraw})
	if err != nil {
		return fail(http.StatusServiceUnavailable, kindUnavailable, "the drain was not given up: %s", phrase.Line(err.Error()))
	}
	return nil
}

// holder returns the ID of the client that has requested the lock, or "".
func holder(status ds.DrainStatus) string {
	for _, r := range status.Requests {
		if r.Source == Source {
			return r.ID
		}
	}
	return ""
}

// failureMessage says why a request ended without a drained node.
func failureMessage(status ds.DrainStatus) string {
	if f := status.Failure; f != nil {
		return phrase.Line(fmt.Sprintf("%s: %s", f.Reason, f.Message))
	}
	return "the request is no longer pending; it may have been cancelled"
}

// waitingMessage names the main blocker: one that needs a person, or else the first.
func waitingMessage(status ds.DrainStatus) string {
	text := fmt.Sprintf("the node is not drained yet (%s)", status.Phase)
	if len(status.Blockers) == 0 {
		return text
	}
	i := slices.IndexFunc(status.Blockers, func(b ds.Blocker) bool { return b.Needs == ds.NeedsPerson })
	b := status.Blockers[max(i, 0)]
	text += fmt.Sprintf(": %s %s: %s", b.Kind, b.Name, b.Message)
	if more := len(status.Blockers) - 1; more > 0 {
		text += fmt.Sprintf(", and %d more", more)
	}
	return phrase.Line(text)
}

const (
	maxBody = 16 << 10
	maxID   = 128

	groupCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-"
)

// failure is the protocol's error. A nil one is success.
type failure struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
	code  int
}

// The kinds of failure. Each becomes a label of the client's metrics, so there are few.
const (
	kindNotFound    = "not_found"
	kindMethod      = "method_not_allowed"
	kindHeader      = "missing_header"
	kindDecode      = "decode_error"
	kindForbidden   = "forbidden"
	kindLockHeld    = "lock_held"
	kindDraining    = "draining"
	kindDrainFailed = "drain_failed"
	kindUnavailable = "unavailable"
)

func fail(code int, kind, format string, args ...any) *failure {
	return &failure{Kind: kind, Value: fmt.Sprintf(format, args...), code: code}
}

func (f *failure) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	if f.code == http.StatusMethodNotAllowed {
		w.Header().Set("Allow", http.MethodPost)
	}
	w.WriteHeader(f.code)
	_ = json.NewEncoder(w).Encode(f) // a client that has left needs no answer
}

type body struct {
	ClientParams struct {
		ID    string `json:"id"`
		Group string `json:"group"`
	} `json:"client_params"`
}

// clientID checks a request against the protocol. The group is checked and not
// used, since the cluster decides whose turn it is.
func clientID(w http.ResponseWriter, r *http.Request) (string, *failure) {
	if r.Method != http.MethodPost {
		return "", fail(http.StatusMethodNotAllowed, kindMethod, "use POST")
	}
	if r.Header.Get("Fleet-Lock-Protocol") != "true" {
		return "", fail(http.StatusBadRequest, kindHeader, "the header fleet-lock-protocol must be true")
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return "", fail(http.StatusBadRequest, kindDecode, "cannot read a body of at most %d bytes: %v", maxBody, err)
	}
	b, err := textfile.JSON[body](data)
	switch params := b.ClientParams; {
	case err != nil:
		return "", fail(http.StatusBadRequest, kindDecode, "the body: %v", err)
	case params.ID == "" || len(params.ID) > maxID:
		return "", fail(http.StatusBadRequest, kindDecode, "client_params.id must have 1 to %d bytes", maxID)
	case params.Group == "" || strings.Trim(params.Group, groupCharacters) != "":
		return "", fail(http.StatusBadRequest, kindDecode, "client_params.group must be letters, digits, dots and hyphens")
	}
	return b.ClientParams.ID, nil
}
