package lab

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Fault is what happens to the requests that it matches, in the order of its fields.
// Its callbacks may call CrashAgent, KillAgent, PullPlug and PowerOn, but nothing that waits.
type Fault struct {
	Match func(Call) bool // nil matches all; see Call.IsWrite, Call.IsWatch and On
	Skip  int             // this many matches pass first
	Times int             // 0: until the fault is lifted

	Delay     time.Duration
	Before    func()
	Drop      bool   // the request gets neither to the server nor a reply
	Status    int    // the link answers with this status in the server's place
	After     func() // the server has answered, and the client has yet to hear
	LoseReply bool
}

type injected struct {
	Fault
	matches int
}

// On matches the calls with that method whose path contains the text. An empty method matches any.
// It leaves out heartbeats, which come at any time.
func On(method, path string) func(Call) bool {
	return func(c Call) bool {
		return !c.Heartbeat && (method == "" || c.Method == method) && strings.Contains(c.Path, path)
	}
}

// Inject adds a fault. Of several that want a request, the earliest gets it.
func (k *Link) Inject(fault Fault) (lift func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	added := &injected{Fault: fault}
	k.faults = append(k.faults, added)
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.faults = slices.DeleteFunc(k.faults, func(f *injected) bool { return f == added })
	}
}

func (k *Link) faultForLocked(call *Call) (chosen Fault) {
	for _, f := range k.faults {
		if f.Match != nil && !f.Match(*call) {
			continue
		}
		f.matches++
		if !call.Injected && f.matches > f.Skip && (f.Times == 0 || f.matches <= f.Skip+f.Times) {
			chosen = f.Fault
			call.Injected = true
		}
	}
	return chosen
}

// Cut drops the node's connections and leaves each new request without a reply, or ends that.
func (k *Link) Cut(cut bool) {
	k.mu.Lock()
	k.cut = cut
	k.mu.Unlock()
	if cut {
		k.endpoint.dropConnections()
	}
}

func (k *Link) isCut() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.cut
}

// StrandWatches silences the open watches for good, without closing them. New ones work.
func (k *Link) StrandWatches() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stranded = time.Now()
}

func (k *Link) isStranded(openedAt time.Time) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return openedAt.Before(k.stranded)
}

// watchBody is a watch's stream, which the link can hold back.
type watchBody struct {
	io.ReadCloser
	link     *Link
	openedAt time.Time
	closed   <-chan struct{}
}

func (b *watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	for b.link.isStranded(b.openedAt) {
		select {
		case <-time.After(pollInterval):
		case <-b.closed:
			return 0, io.ErrUnexpectedEOF
		}
	}
	return n, err
}

// refuse answers as the API server does.
func refuse(w http.ResponseWriter, code int) {
	status := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false).Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	if code == http.StatusGone {
		status.Reason = metav1.StatusReasonExpired
	}
	reply(w, code, status)
}

func reply[B any](w http.ResponseWriter, code int, body B) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}
