package longhorn_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/cluster/kube/kubetest"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

// objects holds YAML by resource, such as "volumes" or "v1/nodes". It is text,
// and not Longhorn's types, so that what a version lacks is really missing.
type objects map[string][]string

func (o objects) add(resource, format string, args ...any) objects {
	o[resource] = append(o[resource], fmt.Sprintf(format, args...))
	return o
}

// api is an API server that lists fixed objects, has no KubeVirt, and notes each write.
type api struct {
	kubeconfig string

	mu      sync.Mutex
	objects objects
	writes  []write
	refusal int // the status of each write, if not 200
}

type write struct{ request, body string }

func newAPI(t *testing.T) *api {
	a := &api{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method != http.MethodGet:
			body, err := io.ReadAll(r.Body)
			assert.NoError(t, err)
			a.writes = append(a.writes, write{r.Method + " " + r.URL.Path, string(body)})
			w.WriteHeader(max(a.refusal, http.StatusOK))
			_, _ = io.WriteString(w, "{}")
		case strings.Contains(r.URL.Path, "kubevirt.io"):
			w.WriteHeader(http.StatusNotFound)
		default:
			resource := path.Base(r.URL.Path)
			if !strings.Contains(r.URL.Path, "longhorn.io") {
				resource = "v1/" + resource
			}
			assert.NoError(t, json.NewEncoder(w).Encode(map[string][]json.RawMessage{"items": toJSON(t, a.objects[resource])}))
		}
	}))
	t.Cleanup(server.Close)
	a.kubeconfig = kubetest.WriteKubeconfig(t, server.URL)
	return a
}

func toJSON(t *testing.T, texts []string) (items []json.RawMessage) {
	for _, text := range texts {
		item, err := yaml.ToJSON([]byte("---\n" + text))
		assert.NoError(t, err, text)
		items = append(items, item)
	}
	return items
}

// read returns what the node n1 makes of the objects.
func (a *api) read(t *testing.T, o objects) model.Cluster {
	a.mu.Lock()
	a.objects = o
	a.mu.Unlock()
	cfg := config.Default()
	cfg.Kubeconfig = a.kubeconfig
	client, err := cluster.New(cfg)
	require.NoError(t, err)
	c := client.ReadOnce(t.Context(), "n1")[0]
	require.Empty(t, c.Unsynced)
	return c
}

func (a *api) written() []write {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.writes
}
