package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/cluster/kube/kubetest"
	"github.com/zedkube/zedkube/internal/model"
)

func TestReadAgentsGoesByTheServersClock(t *testing.T) {
	serverTime := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	report := model.Report{Format: model.ReportFormat, Heartbeat: serverTime.Add(-time.Minute)}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", serverTime.Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"kind":"NodeList","apiVersion":"v1","items":[{"metadata":{"name":"n1","annotations":{%q:%q}}}]}`, model.ReportAnnotation, report.Encode())
	}))
	defer api.Close()
	kubeconfig := kubetest.WriteKubeconfig(t, api.URL)

	agents, err := ReadAgents(t.Context(), NewConnection(kubeconfig))
	require.NoError(t, err)
	require.Len(t, agents, 1)
	assert.Equal(t, model.AgentAlive, agents[0].Liveness)
}
