package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/cluster/kube/kubetest"
)

// connectToCRDWatch serves a watch with those events. Like an API server whose watch cache
// cannot catch up with a quiet etcd, it ends any watch that asks for the most recent version.
func connectToCRDWatch(t *testing.T, events string) *Connection {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		assert.Equal(t, "metadata.name=things.example.org", r.URL.Query().Get("fieldSelector"))
		if r.URL.Query().Get("resourceVersion") == "0" {
			_, _ = io.WriteString(w, events)
		}
	}))
	t.Cleanup(server.Close)
	return NewConnection(kubetest.WriteKubeconfig(t, server.URL))
}

func TestTheWaitForACRDEndsWhenItIsAdded(t *testing.T) {
	c := connectToCRDWatch(t, `{"type": "ADDED", "object": {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata"}}`)
	assert.NoError(t, AwaitCRD(t.Context(), c, "things.example.org"))
}

func TestTheWaitForACRDFailsIfItsWatchEndsFirst(t *testing.T) {
	assert.ErrorContains(t, AwaitCRD(t.Context(), connectToCRDWatch(t, ""), "things.example.org"), "the watch has ended")
}
