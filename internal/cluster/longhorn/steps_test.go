package longhorn_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/longhorn"
	"github.com/zedkube/zedkube/internal/model"
)

const volumePath = "PATCH /apis/longhorn.io/v1beta2/namespaces/lh/volumes/v"

func volume(name string) model.Ref { return model.Ref{Namespace: "lh", Name: name} }

func (a *api) longhorn(t *testing.T, url string) *longhorn.Longhorn {
	l, err := longhorn.New(kube.NewConnection(a.kubeconfig), url)
	require.NoError(t, err)
	return l
}

// manager serves the part of Longhorn's REST API that the steps use, and notes its writes with the API server's.
func (a *api) manager(t *testing.T, status int) (url string) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-API-Schemas", "http://"+r.Host+"/v1")
		_, _ = fmt.Fprintf(w, `{"data": [{"id": "volume", "resourceMethods": ["GET"], "links": {"collection": "http://%s/v1/volumes"}}]}`, r.Host)
	})
	mux.HandleFunc("GET /v1/volumes/v", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"replicas": [{"name": "r"}], "actions": {"updateReplicaCount": "%s=updateReplicaCount",
			"offlineReplicaRebuilding": "%[1]s=offlineReplicaRebuilding", "replicaRemove": "%[1]s=replicaRemove"}}`, "http://"+r.Host+"/v1/volumes/v?action")
	})
	mux.HandleFunc("POST /v1/volumes/v", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.writes = append(a.writes, write{r.URL.Query().Get("action"), string(body)})
		w.WriteHeader(status)
		_, _ = io.WriteString(w, `{"message": "the last replica"}`)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func TestSetReplicas(t *testing.T) {
	const (
		marked = `"metadata":{"resourceVersion":"7","annotations":{"zedkube.io/copied":"{\"node\":\"n1\",\"replicas\":1,\"originals\":[\"r\"]}"}}`
		links  = `"links":null,"actions":null,`
	)
	mark := &model.CopyMark{Node: "n1", NumberOfReplicas: 1, Originals: []string{"r"}}
	attached := model.SetReplicas{Ref: volume("v"), NumberOfReplicas: 2, Attached: true, Mark: mark}
	detached := model.SetReplicas{Ref: volume("v"), NumberOfReplicas: 2, OfflineRebuilding: "enabled", Mark: mark}
	unmark := write{volumePath, `{"metadata":{"resourceVersion":"7","annotations":{"zedkube.io/copied":null}}}`}
	for name, c := range map[string]struct {
		step   model.SetReplicas
		byREST bool
		want   []write
	}{
		"attached": {step: attached, want: []write{{volumePath, `{` + marked + `,"spec":{"numberOfReplicas":2}}`}}},
		"detached": {step: detached, want: []write{{volumePath, `{` + marked + `,"spec":{"numberOfReplicas":2,"offlineRebuilding":"enabled"}}`}}},
		"unmark":   {step: model.SetReplicas{Ref: volume("v")}, want: []write{unmark}},
		"attached, by REST": {step: attached, byREST: true,
			want: []write{{volumePath, `{` + marked + `}`}, {"updateReplicaCount", `{` + links + `"replicaCount":2}`}}},
		"detached, by REST": {step: detached, byREST: true, want: []write{{volumePath, `{` + marked + `,"spec":{"numberOfReplicas":2}}`},
			{"offlineReplicaRebuilding", `{` + links + `"offlineRebuilding":"enabled"}`}}},
		"unmark, by REST": {step: model.SetReplicas{Ref: volume("v")}, byREST: true, want: []write{unmark}},
	} {
		t.Run(name, func(t *testing.T) {
			a, url := newAPI(t), ""
			if c.byREST {
				url = a.manager(t, http.StatusOK)
			}
			require.NoError(t, a.longhorn(t, url).SetReplicas(t.Context(), "7", c.step))
			assert.Equal(t, c.want, a.written())
		})
	}
}

func TestNothingChangesByRESTWithoutTheMark(t *testing.T) {
	a := newAPI(t)
	a.refusal = http.StatusConflict
	err := a.longhorn(t, a.manager(t, http.StatusOK)).SetReplicas(t.Context(), "7", model.SetReplicas{Ref: volume("v"), NumberOfReplicas: 2, Attached: true})
	require.Error(t, err)
	assert.Len(t, a.written(), 1)
}

func TestRemoveReplica(t *testing.T) {
	for name, c := range map[string]struct {
		volume, replica string
		api, rest       int // their answers; 0: no REST API
		request, err    string
	}{
		"deleted":             {volume: "v", replica: "r", request: "DELETE /apis/longhorn.io/v1beta2/namespaces/lh/replicas/r"},
		"gone":                {volume: "v", replica: "r", api: 404, request: "DELETE /apis/longhorn.io/v1beta2/namespaces/lh/replicas/r"},
		"refused":             {volume: "v", replica: "r", api: 422, request: "DELETE /apis/longhorn.io/v1beta2/namespaces/lh/replicas/r", err: "rejected"},
		"by REST":             {volume: "v", replica: "r", rest: 200, request: "replicaRemove"},
		"gone, by REST":       {volume: "v", replica: "other", rest: 200},
		"refused, by REST":    {volume: "v", replica: "r", rest: 500, request: "replicaRemove", err: "storage.longhornURL: it answers 500 Internal Server Error: message=the last replica"},
		"another site's REST": {volume: "other", replica: "r", rest: 200, err: "storage.longhornURL: it knows no volume other"},
	} {
		t.Run(name, func(t *testing.T) {
			a, url := newAPI(t), ""
			a.refusal = c.api
			if c.rest != 0 {
				url = a.manager(t, c.rest)
			}
			err := a.longhorn(t, url).RemoveReplica(t.Context(), model.RemoveReplica{Volume: volume(c.volume), Replica: c.replica})
			if c.err == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.err)
			}
			var requests string
			for _, w := range a.written() {
				requests += w.request
			}
			assert.Equal(t, c.request, requests)
		})
	}
}

func TestARESTCallEndsWithItsContext(t *testing.T) {
	answer := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-answer }))
	defer server.Close()
	defer close(answer)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	err := newAPI(t).longhorn(t, server.URL+"/v1").RemoveReplica(ctx, model.RemoveReplica{Volume: volume("v"), Replica: "r"})
	require.EqualError(t, err, "storage.longhornURL: context deadline exceeded")
}

func TestNoErrorRepeatsASecretOfTheURL(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"it answers 403 Forbidden": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"message": "no access to %s"}`, r.URL), http.StatusForbidden)
		},
		"not as Longhorn's API does": func(http.ResponseWriter, *http.Request) {},
		"EOF":                        func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"no valid Location": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/%zz?"+r.URL.RawQuery)
			w.WriteHeader(http.StatusFound)
		},
	} {
		t.Run(want, func(t *testing.T) {
			server := httptest.NewServer(answer)
			defer server.Close()
			url := "http://user:SECRET@" + server.Listener.Addr().String() + "/SECRET/v1?token=SECRET"
			stepErr := newAPI(t).longhorn(t, url).RemoveReplica(t.Context(), model.RemoveReplica{Volume: volume("v"), Replica: "r"})
			for _, err := range []error{stepErr, longhorn.CheckREST(t.Context(), url)} {
				require.ErrorContains(t, err, want)
				assert.NotContains(t, err.Error(), "SECRET")
			}
		})
	}
}
