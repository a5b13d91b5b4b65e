package cluster

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/zedkube/zedkube/internal/model"
)

func readsACopy(r *http.Request) bool {
	return strings.Contains(r.URL.Query().Get("fieldSelector"), "zedkube-record-")
}

// copyIn returns what n1's agent, whose Node has the UID u, makes of that Lease.
func copyIn(t *testing.T, lease coordinationv1.Lease) model.RecordCopy {
	w := watchN1(t, configWith(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !readsACopy(r) || r.URL.Query().Has("watch") {
			(&fakeAPI{}).ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		assert.NoError(t, json.NewEncoder(w).Encode(coordinationv1.LeaseList{Items: []coordinationv1.Lease{lease}}))
	})))
	watched := awaitCluster(t, w, func(c model.Cluster) bool { return c.Copy.Synced })
	fresh, err := w.Confirm(t.Context(), model.Confirm{Scope: model.ScopeNodes})
	require.NoError(t, err)
	assert.Equal(t, watched.Copy, fresh.Copy)
	return watched.Copy
}

// writeCopy patches the copy at version 7, and returns the patch and the result of that answer.
func writeCopy(t *testing.T, action model.CopyRecord, answer int) (patch coordinationv1.Lease, result model.Result) {
	patches := make(chan coordinationv1.Lease, 1)
	w := watchN1(t, configWith(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			(&fakeAPI{}).ServeHTTP(w, r)
			return
		}
		assert.Equal(t, "PATCH zedkube-record-n1", r.Method+" "+path.Base(r.URL.Path))
		var lease coordinationv1.Lease
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&lease))
		patches <- lease
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(answer)
		_, _ = io.WriteString(w, "{}")
	})))
	result = w.Do(t.Context(), model.Step{Action: action, Version: "7"})
	close(patches)
	return <-patches, result
}

func TestACopyIsReadOnlyByTheNodeThatWroteIt(t *testing.T) {
	record := model.Record{BootID: "b"}
	want := model.RecordCopy{Ref: model.Ref{Namespace: "kube-system", Name: "zedkube-record-n1"}, Synced: true, ResourceVersion: "7"}

	lease, _ := writeCopy(t, model.CopyRecord{Record: record, NodeUID: "earlier"}, http.StatusOK)
	assert.Equal(t, want, copyIn(t, lease))

	lease, result := writeCopy(t, model.CopyRecord{Record: record, NodeUID: "u"}, http.StatusOK)
	require.Zero(t, result)
	want.Record = &record
	assert.Equal(t, want, copyIn(t, lease))
}

func TestOnlyAWholeCopyInThisFormatHasARecord(t *testing.T) {
	pack := func(text string) string {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = io.WriteString(packer, text)
		require.NoError(t, packer.Close())
		return base64.StdEncoding.EncodeToString(packed.Bytes())
	}
	read := func(text string) model.RecordCopy {
		return copyIn(t, coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
			ResourceVersion: "7", Annotations: map[string]string{"zedkube.io/record": text}, OwnerReferences: []metav1.OwnerReference{{Kind: "Node", UID: "u"}},
		}})
	}
	const stored = `{"format": 2, "record": {"bootID": "b"}}`
	whole := pack(stored)
	assert.Equal(t, &model.Record{BootID: "b"}, read(whole).Record)
	for name, text := range map[string]string{
		"empty": "", "not base64": "{}", "cut short": whole[:len(whole)-4], "not JSON": pack("{"),
		"newer": pack(`{"format": 3, "record": {}}`), "huge": pack(stored + strings.Repeat(" ", 17<<20)),
	} {
		damaged := read(text)
		assert.Nil(t, damaged.Record, name)
		assert.Equal(t, "7", damaged.ResourceVersion, "so that it can be replaced")
	}
}

func TestACopyThatHasChangedOrGoneIsAConflict(t *testing.T) {
	for _, answer := range []int{http.StatusConflict, http.StatusNotFound} {
		_, result := writeCopy(t, model.CopyRecord{NodeUID: "u"}, answer)
		assert.True(t, result.Conflict, answer)
	}
}

func TestARecordThatIsTooLargeIsNotSent(t *testing.T) {
	noise := make([]byte, 200<<10)
	_, _ = rand.Read(noise)
	for _, filling := range []string{base64.StdEncoding.EncodeToString(noise), strings.Repeat("a", 17<<20)} {
		patch, result := writeCopy(t, model.CopyRecord{Record: model.Record{BootID: filling}}, http.StatusOK)
		assert.Contains(t, result.Err, "too large for a Lease")
		assert.Empty(t, patch.Name)
	}
}

func TestNothingElseWaitsForTheCopy(t *testing.T) {
	w := watchN1(t, configWith(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if readsACopy(r) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		(&fakeAPI{}).ServeHTTP(w, r)
	})))
	w.WatchAll(t.Context(), true)
	c := awaitCluster(t, w, func(c model.Cluster) bool { return c.AllSynced && c.Copy.Err != "" })
	assert.False(t, c.Copy.Synced)
	assert.Empty(t, c.Unsynced)
}

func TestEveryNodeHasItsOwnValidNameForItsCopy(t *testing.T) {
	client, err := New(configWith(t, ""))
	require.NoError(t, err)
	names := map[string]bool{}
	for _, length := range []int{1, 238, 239, 253} {
		name := client.lease.CopyOf(strings.Repeat("a", length)).Ref().Name
		assert.Empty(t, validation.IsDNS1123Subdomain(name))
		names[name] = true
	}
	assert.Len(t, names, 4)
}
