package fleetlock

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/zedkube/zedkube/internal/host/textfile"
)

const (
	maxBody = 16 << 10
	maxID   = 128 // even escaped, it is recorded whole, so that clients can be told apart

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
