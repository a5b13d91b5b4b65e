package cache

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// server answers a page for each pod. Its time is synctest's.
type server struct {
	mu       sync.Mutex
	pods     []corev1.Pod
	fault    error
	hangs    bool
	stream   *watch.FakeWatcher
	versions []string // from which watches were opened
	changes  int
}

func (s *server) with(f func()) {
	s.mu.Lock()
	f()
	s.mu.Unlock()
	synctest.Wait()
}

func (s *server) List(_ context.Context, o metav1.ListOptions) (*corev1.PodList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: s.pods[len(o.Continue) : len(o.Continue)+1]}
	if len(o.Continue)+1 < len(s.pods) {
		list.Continue = o.Continue + "."
	}
	return list, s.fault
}

func (s *server) Watch(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	hangs := s.hangs
	s.stream, s.versions = watch.NewFakeWithChanSize(8, false), append(s.versions, o.ResourceVersion)
	stream := s.stream
	s.mu.Unlock()
	if hangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return stream, nil
}

func pod(name, node, version string) corev1.Pod {
	return corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}, Spec: corev1.PodSpec{NodeName: node}}
}

func following(t *testing.T, fault error, test func(*testing.T, *server, *Store[string])) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := &server{pods: []corev1.Pod{pod("b", "n2", "1"), pod("a", "n1", "1")}, fault: fault}
		store := New("pods", s, func(p *corev1.Pod) (string, bool) { return p.Spec.NodeName, true }, Options{Optional: true})
		go store.Run(t.Context(), func() { s.mu.Lock(); s.changes++; s.mu.Unlock() })
		synctest.Wait()
		test(t, s, store)
	})
}

func TestOnlyChangesThatARuleReadsWakeTheLoop(t *testing.T) {
	following(t, nil, func(t *testing.T, s *server, store *Store[string]) {
		require.Equal(t, []string{"n1", "n2"}, store.Items(Watched))
		s.with(func() { s.changes = 0; s.stream.Modify(new(pod("a", "n1", "2"))) })
		s.with(func() { assert.Zero(t, s.changes); s.stream.Delete(new(pod("b", "n2", "3"))) })
		s.with(func() { assert.Equal(t, 1, s.changes) })
		assert.Equal(t, []string{"n1"}, store.Items(Watched))
	})
}

func TestACopyIsNotCurrentWhileItsWatchIsDown(t *testing.T) {
	following(t, nil, func(t *testing.T, s *server, store *Store[string]) {
		time.Sleep(time.Minute)
		s.with(func() { s.hangs = true; s.stream.Stop() })
		time.Sleep(slowWatch + time.Millisecond)
		require.Equal(t, State{Err: errNoAnswer}, store.State(Watched))

		s.with(func() { s.hangs, s.fault = false, errors.New("forbidden") })
		time.Sleep(time.Minute)
		require.EqualError(t, store.State(Watched).Err, "forbidden")

		s.with(func() { s.fault, s.pods = nil, s.pods[:1] })
		time.Sleep(lastRetry)
		assert.Equal(t, State{Current: true}, store.State(Watched))
		assert.Equal(t, []string{"n2"}, store.Items(Watched), "what was deleted meanwhile is gone")
	})
}

func TestASilentWatchIsRenewedWhereItLeftOff(t *testing.T) {
	following(t, nil, func(t *testing.T, s *server, store *Store[string]) {
		s.with(func() { s.stream.Modify(new(pod("a", "n3", "9"))) })
		time.Sleep(watchTime / 2)
		s.with(func() { assert.Equal(t, []string{"1"}, s.versions, "not while idle"); store.Hasten(true) })
		time.Sleep(hastyWatchTime + time.Second)
		s.with(func() { assert.Equal(t, []string{"1", "9"}, s.versions) })
		assert.True(t, store.State(Watched).Current)
	})
}

func TestAKindThatIsInstalledLaterIsFound(t *testing.T) {
	following(t, apierrors.NewNotFound(corev1.Resource("pods"), ""), func(t *testing.T, s *server, store *Store[string]) {
		require.Equal(t, State{Current: true, Absent: true}, store.State(Watched))
		s.with(func() { s.fault = nil })
		require.NoError(t, store.Load(t.Context()))
		assert.Len(t, store.Items(Loaded), 2, "by a fresh read at once")
		assert.Empty(t, store.Items(Watched))
		time.Sleep(absentRetry + time.Second)
		assert.Len(t, store.Items(Watched), 2)
	})
}
