package cache

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest/fake"
)

// streamedPods is a store of pods' names, whose server answers each list with reply.
func streamedPods(options Options, reply func(url.Values) (status int, body string)) *Store[string] {
	client := &fake.RESTClient{
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(),
		Client: fake.CreateHTTPClient(func(r *http.Request) (*http.Response, error) {
			status, body := reply(r.URL.Query())
			return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
		}),
	}
	silent := func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }
	resource := CustomResource{Client: client, Plural: "pods", Watch: silent}
	return NewStreamed("pods", resource, func(p *corev1.Pod) (string, bool) { return p.Name + p.Spec.NodeName, true }, options)
}

func listed(t *testing.T, status int, body string) (State, []string) {
	store := streamedPods(Options{Optional: true}, func(url.Values) (int, string) { return status, body })
	snapshot := List(t.Context(), store)
	return snapshot.State(store), store.Items(snapshot)
}

// A custom resource's list has its metadata after its items.
const twoPods = `{"apiVersion":"v1","items":[{"metadata":{"name":"a"},"spec":{"nodeName":"@n1"}},{"metadata":{"name":"b"}}],` +
	`"kind":"PodList","metadata":{"resourceVersion":"7"}}`

func TestAStreamedListHasEachObjectAsItWasSent(t *testing.T) {
	for body, want := range map[string][]string{
		twoPods:                             {"a@n1", "b"},
		`{"items":[],"metadata":{}}`:        nil,
		`{"metadata":{},"items":null}`:      nil,
		`{"new":{"items":[{}]},"items":[]}`: nil,
	} {
		state, items := listed(t, http.StatusOK, body)
		assert.Equal(t, State{Synced: true}, state, body)
		assert.ElementsMatch(t, want, items, body)
	}
}

func TestAReplyThatIsNoWholeListIsNotBelieved(t *testing.T) {
	bodies := []string{`{}`, `[]`, `null`, `<html>`, `{"kind":"Status"}`, `{"items":{}}`, `{"items":[1]}`}
	for length := range len(twoPods) {
		bodies = append(bodies, twoPods[:length])
	}
	for _, body := range bodies {
		state, items := listed(t, http.StatusOK, body)
		require.Error(t, state.Err, body)
		assert.False(t, state.Synced, body)
		assert.Empty(t, items, body)
	}
}

func TestAStreamedKindMayBeAbsent(t *testing.T) {
	state, _ := listed(t, http.StatusNotFound, "404 page not found")
	assert.Equal(t, State{Synced: true, NotInstalled: true}, state)
}

func TestOnlyListsThatMayLagComeFromTheWatchCache(t *testing.T) {
	var queries []string
	store := streamedPods(Options{FromWatchCache: true}, func(query url.Values) (int, string) {
		queries = append(queries, query.Encode())
		if query.Has("continue") {
			return http.StatusOK, twoPods
		}
		return http.StatusOK, `{"items":[{"metadata":{"name":"c"}}],"metadata":{"continue":"next"}}`
	})
	cached := []string{"limit=500&resourceVersion=0", "continue=next&limit=500"}

	assert.Equal(t, []string{"a@n1", "b", "c"}, store.Items(List(t.Context(), store)))
	assert.Equal(t, []string{"limit=500", "continue=next&limit=500"}, queries)

	queries = nil
	ListCached(t.Context(), store)
	assert.Equal(t, cached, queries)

	queries = nil
	ctx, synced := context.WithCancel(t.Context())
	store.Run(ctx, synced)
	assert.Equal(t, cached, queries)
}
