package cluster

import (
	"cmp"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

// cachedLists notes the resource and the selector of each list from the API server's watch cache.
type cachedLists struct {
	fakeAPI
	noted     sync.Mutex
	resources []string
}

func (a *cachedLists) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if query := r.URL.Query(); !query.Has("watch") && query.Get("resourceVersion") != "" {
		a.noted.Lock()
		a.resources = append(a.resources, strings.TrimSpace(path.Base(r.URL.Path)+" "+cmp.Or(query.Get("fieldSelector"), query.Get("labelSelector"))))
		a.noted.Unlock()
	}
	a.fakeAPI.ServeHTTP(w, r)
}

func (a *cachedLists) take() []string {
	a.noted.Lock()
	defer a.noted.Unlock()
	resources := a.resources
	a.resources = nil
	return resources
}

func TestAnAgentTakesOnlyTheFirstListsOfSomeKindsFromTheWatchCache(t *testing.T) {
	api := &cachedLists{}
	w := watchN1(t, configWith(t, serve(t, api.ServeHTTP)))
	w.WatchAll(t.Context(), true)
	awaitCluster(t, w, func(c model.Cluster) bool { return c.AllSynced })
	assert.ElementsMatch(t, []string{"pods spec.nodeName=", "pods upgrade.cattle.io/plan", "replicas", "engines"}, api.take())

	for _, scope := range []model.Scope{model.ScopeAll, model.ScopeGates, model.ScopeNodes} {
		_, err := w.Confirm(t.Context(), model.Confirm{Scope: scope})
		require.NoError(t, err)
		assert.Empty(t, api.take(), "the read before an action must not lag")
	}
}

func TestAFreshReadListsTheNodesOnceAndRookOnlyIfItIsInstalled(t *testing.T) {
	for installed, want := range map[bool]int32{true: 1, false: 0} {
		var nodeLists, cephLists atomic.Int32
		w := watchN1(t, configWith(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			isCeph := strings.HasSuffix(r.URL.Path, "/cephclusters")
			switch {
			case r.URL.Query().Has("watch"):
			case isCeph:
				cephLists.Add(1)
			case r.URL.Path == "/api/v1/nodes":
				nodeLists.Add(1)
			}
			if isCeph && !installed {
				w.WriteHeader(http.StatusNotFound)
				return
			}
			(&fakeAPI{}).ServeHTTP(w, r)
		})))
		w.WatchAll(t.Context(), true)
		awaitCluster(t, w, func(c model.Cluster) bool { return c.AllSynced })
		nodeLists.Store(0)
		cephLists.Store(0)

		fresh, err := w.Confirm(t.Context(), model.Confirm{Scope: model.ScopeGates})
		require.NoError(t, err)
		assert.True(t, fresh.AllSynced)
		assert.EqualValues(t, 1, nodeLists.Load())
		assert.Equal(t, want, cephLists.Load())
	}
}

func TestAPreviewTakesOnlyTheBulkyKindsFromTheWatchCache(t *testing.T) {
	api := &cachedLists{}
	client, err := New(configWith(t, serve(t, api.ServeHTTP)))
	require.NoError(t, err)
	assert.True(t, client.ReadOnce(t.Context(), "n1")[0].AllSynced)
	assert.ElementsMatch(t, []string{"pods spec.nodeName=n1", "volumes", "replicas", "engines", "deployments", "statefulsets", "daemonsets"}, api.take())
}

func TestWhenTheNodesHealthIsKnownBeforeTheRest(t *testing.T) {
	const volumes, replicas, managers = "/volumes", "/replicas", "/instancemanagers"
	tests := map[string]struct {
		failing, notServed string // parts of paths
		known              bool
	}{
		"the volumes are not read":                        {failing: volumes, known: true},
		"Longhorn is absent":                              {failing: "/poddisruptionbudgets", notServed: "longhorn.io", known: true},
		"the pods are not read":                           {failing: "/pods"},
		"the instance managers are not read":              {failing: managers},
		"the VMIs are not read":                           {failing: "/virtualmachineinstances"},
		"Longhorn is half installed":                      {failing: volumes, notServed: replicas},
		"Longhorn seems absent, but one kind is not read": {failing: volumes, notServed: "longhorn.io"},
		"KubeVirt seems absent, but one kind is not read": {failing: "/virtualmachines", notServed: "kubevirt.io"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			client, err := New(configWith(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case strings.HasSuffix(r.URL.Path, test.failing):
					w.WriteHeader(http.StatusInternalServerError)
				case test.notServed != "" && strings.Contains(r.URL.Path, test.notServed):
					w.WriteHeader(http.StatusNotFound)
				default:
					(&fakeAPI{}).ServeHTTP(w, r)
				}
			})))
			require.NoError(t, err)
			c := client.ReadOnce(t.Context(), "n1")[0]
			assert.False(t, c.AllSynced)
			assert.Equal(t, test.known, c.NodeHealthSynced)
		})
	}
}
