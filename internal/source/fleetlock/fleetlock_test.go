package fleetlock

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	preReboot   = "/v1/pre-reboot"
	steadyState = "/v1/steady-state"
)

type fakeAgent struct {
	commands chan model.Request
	refusal  error

	mu      sync.Mutex
	status  ds.DrainStatus
	changed chan struct{}
}

func newAgent(status ds.DrainStatus) *fakeAgent {
	return &fakeAgent{commands: make(chan model.Request, 8), status: status, changed: make(chan struct{})}
}

func (a *fakeAgent) Submit(_ context.Context, c model.Request) error {
	if a.refusal == nil {
		a.edit(func(s *ds.DrainStatus) {
			s.Requests = nil
			if c.Kind != model.KindWithdraw {
				s.Requests = []ds.Request{{ID: c.ID, Source: c.Source}}
			}
		})
		a.commands <- c
	}
	return a.refusal
}

func (a *fakeAgent) Status() (ds.DrainStatus, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.status, a.changed
}

func (a *fakeAgent) edit(change func(*ds.DrainStatus)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.status)
	close(a.changed)
	a.changed = make(chan struct{})
}

func params(id, group string) string {
	return fmt.Sprintf(`{"client_params":{"id":%q,"group":%q}}`, id, group)
}

func TestZincatisBytes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	agent := newAgent(ds.DrainStatus{Phase: ds.Checking})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- Serve(ctx, listener, agent, &Callers{}) }()

	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	answers := bufio.NewReader(conn)
	// call sends a request, and runs then once the agent has the command.
	call := func(path string, want model.Request, then func()) int {
		body := params("c988d2509fdf4cdcbed39037c56406fb", "default")
		_, err := fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nfleet-lock-protocol: true\r\naccept: */*\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n%s", path, len(body), body)
		require.NoError(t, err)
		require.Equal(t, want, <-agent.commands)
		then()
		response, err := http.ReadResponse(answers, nil)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	enter := func(phase ds.Phase) func() {
		return func() { agent.edit(func(s *ds.DrainStatus) { s.Phase = phase }) }
	}
	cancel := model.Request{Origin: model.Origin{Source: Source}, Kind: model.KindWithdraw}
	ask := model.Request{
		ID: "c988d2509fdf4cdcbed39037c56406fb", Origin: model.Origin{Source: "fleetlock"}, Kind: model.KindDrainForReboot, Params: model.Params{Detail: "client c988d2509fdf4cdcbed39037c56406fb"},
	}
	assert.Equal(t, 200, call(steadyState, cancel, func() {}))
	assert.Equal(t, 200, call(preReboot, ask, enter(ds.Complete)))
	assert.Equal(t, 200, call(preReboot, ask, func() {}))
	assert.Equal(t, 200, call(steadyState, cancel, enter(ds.Idle)))
	assert.Equal(t, 423, call(preReboot, ask, stop), "the agent's end grants nothing")
	assert.NoError(t, <-ended)
}

func post(path, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("fleet-lock-protocol", "true")
	return r
}

func ask(t *testing.T, agent Agent, r *http.Request) failure {
	w := httptest.NewRecorder()
	handler{agent: agent, admit: func(*http.Request) *failure { return nil }, maxWait: 10 * time.Millisecond}.ServeHTTP(w, r)
	f := failure{code: w.Code}
	if w.Code != http.StatusOK {
		require.NoError(t, json.Unmarshal(w.Body.Bytes(), &f))
		assert.NotEmpty(t, f.Value)
	}
	return f
}

func TestTheAnswerSaysWhy(t *testing.T) {
	lock := func(agent Agent) failure { return ask(t, agent, post(preReboot, params("a", "g"))) }
	assert.Equal(t, failure{"draining", `the node is not drained yet (Blocked): Volume db: only\ncopy, and 1 more`, 423},
		lock(newAgent(ds.DrainStatus{Phase: ds.Blocked, Blockers: []ds.Blocker{
			{Kind: ds.KindPod, Name: "web"}, {Kind: ds.KindVolume, Name: "db", Message: "only\ncopy", Needs: ds.NeedsPerson},
		}})))
	assert.Equal(t, failure{"drain_failed", "TimedOut: after 24h", 409},
		lock(newAgent(ds.DrainStatus{Phase: ds.Failed, Failure: &ds.Failure{Reason: ds.ReasonTimedOut, Message: "after 24h"}})))

	refusing := newAgent(ds.DrainStatus{Phase: ds.Complete})
	refusing.refusal = errors.New("disk full")
	assert.Equal(t, failure{"unavailable", "the request was not accepted: disk full", 503}, lock(refusing))
	assert.Equal(t, 503, ask(t, refusing, post(steadyState, params("a", "g"))).code, "the disk may still have the request")
	refusing.status.Requests = []ds.Request{{ID: "a", Source: Source}}
	assert.Equal(t, 503, ask(t, refusing, post(steadyState, params("a", "g"))).code)
}

// deafAgent accepts a command and then has no such request, as after a cancel.
type deafAgent struct{ *fakeAgent }

func (deafAgent) Submit(context.Context, model.Request) error { return nil }

func TestAnothersDrainGrantsNothing(t *testing.T) {
	agent := newAgent(ds.DrainStatus{Phase: ds.Complete, Requests: []ds.Request{{Source: "cli"}}})
	assert.Equal(t, "drain_failed", ask(t, deafAgent{agent}, post(preReboot, params("a", "g"))).Kind)

	require.Equal(t, 200, ask(t, agent, post(preReboot, params("a", "g"))).code)
	assert.Equal(t, "lock_held", ask(t, agent, post(preReboot, params("A", "g"))).Kind)
	assert.Equal(t, 200, ask(t, agent, post(steadyState, params("A", "g"))).code)
	assert.Len(t, agent.commands, 1, "only the owner releases the lock")
}

func TestProtocolErrors(t *testing.T) {
	agent, good := newAgent(ds.DrainStatus{Phase: ds.Complete}), params("a", "g")
	refused := func(r *http.Request, code int, kind string) {
		t.Helper()
		f := ask(t, agent, r)
		assert.Equal(t, code, f.code)
		assert.Equal(t, kind, f.Kind)
	}
	refused(post("/v2/pre-reboot", good), 404, "not_found")
	for _, path := range []string{preReboot, steadyState} {
		refused(httptest.NewRequest(http.MethodGet, path, nil), 405, "method_not_allowed")
		refused(httptest.NewRequest(http.MethodPost, path, strings.NewReader(good)), 400, "missing_header")
		for _, body := range []string{
			"", "{}", good + good, good + strings.Repeat(" ", maxBody),
			params("", "g"), params("a", ""), params("a", "g_h"), params(strings.Repeat("a", maxID+1), "g"),
		} {
			refused(post(path, body), 400, "decode_error")
		}
	}
	assert.Empty(t, agent.commands)
}
