package fleetlock

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/host/trust/trusttest"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestAStrangerGetsNoDrainUntilTheKeyNamesThem(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	agent := newAgent(ds.DrainStatus{Phase: ds.Complete})
	warnings := make(chan model.RequestList, 8)
	var callers Callers
	callers.WarnIn(func(list model.RequestList) { warnings <- list })
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, Serve(t.Context(), listener, agent, &callers)) })
	t.Cleanup(serving.Wait)

	call := func(path string) int {
		var conn net.Conn
		trusttest.As(t, func() (err error) {
			conn, err = net.Dial("tcp", listener.Addr().String())
			return err
		})
		defer func() { _ = conn.Close() }()
		require.NoError(t, post(path, params("a", "g")).Write(conn))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	for _, path := range []string{preReboot, steadyState} {
		require.Equal(t, http.StatusForbidden, call(path))
		assert.Empty(t, agent.commands)
		assert.Contains(t, (<-warnings).Problems[0].Remedy, "add 4242 to trustedUsers")
	}

	callers.Trust(trust.Users{"4242"})
	assert.Zero(t, <-warnings)
	assert.Equal(t, http.StatusOK, call(preReboot))
	assert.Len(t, agent.commands, 1)
}

func TestACallerWhoHasHungUpIsNotTakenForRoot(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	r := post(preReboot, "").WithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, listener.Addr()))
	r.RemoteAddr = conn.LocalAddr().String()
	_, err = callerUID(r)
	require.NoError(t, err)

	require.NoError(t, conn.Close())
	_, err = callerUID(r)
	assert.ErrorContains(t, err, "no process")
}
