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

func withRunningStore(t *testing.T, fault error, test func(*testing.T, *server, *Store[string])) {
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
	withRunningStore(t, nil, func(t *testing.T, s *server, store *Store[string]) {
		require.Equal(t, []string{"n1", "n2"}, store.Items(Watched(store)))
		s.with(func() { s.changes = 0; s.stream.Modify(new(pod("a", "n1", "2"))) })
		s.with(func() { assert.Zero(t, s.changes); s.stream.Delete(new(pod("b", "n2", "3"))) })
		s.with(func() { assert.Equal(t, 1, s.changes) })
		assert.Equal(t, []string{"n1"}, store.Items(Watched(store)))
	})
}

func TestAStoreIsNotSyncedWhileItsWatchIsDown(t *testing.T) {
	withRunningStore(t, nil, func(t *testing.T, s *server, store *Store[string]) {
		time.Sleep(time.Minute)
		s.with(func() { s.hangs = true; s.stream.Stop() })
		time.Sleep(slowWatch + time.Millisecond)
		require.Equal(t, State{Err: ErrNoAnswer}, Watched(store).State(store))

		s.with(func() { s.hangs, s.fault = false, errors.New("forbidden") })
		time.Sleep(time.Minute)
		require.EqualError(t, Watched(store).State(store).Err, "forbidden")

		s.with(func() { s.fault, s.pods = nil, s.pods[:1] })
		time.Sleep(maxRetry)
		assert.Equal(t, State{Synced: true}, Watched(store).State(store))
		assert.Equal(t, []string{"n2"}, store.Items(Watched(store)), "what was deleted meanwhile is gone")
	})
}

func TestASilentWatchIsRenewedWhereItLeftOff(t *testing.T) {
	withRunningStore(t, nil, func(t *testing.T, s *server, store *Store[string]) {
		s.with(func() { s.stream.Modify(new(pod("a", "n3", "9"))) })
		time.Sleep(longWatchTimeout / 2)
		s.with(func() { assert.Equal(t, []string{"1"}, s.versions, "not while idle"); store.UseShortWatches(true) })
		time.Sleep(shortWatchTimeout + time.Second)
		s.with(func() { assert.Equal(t, []string{"1", "9"}, s.versions) })
		assert.True(t, Watched(store).State(store).Synced)
	})
}

func TestAPacedStoreRestsAfterAChangeUnlessItIsHurried(t *testing.T) {
	withRunningStore(t, nil, func(t *testing.T, s *server, store *Store[string]) {
		burst := func(first, last string) {
			s.with(func() { s.stream.Modify(new(pod("a", first, "2"))) })
			s.with(func() { s.pods = []corev1.Pod{pod("a", last, "3")} })
			s.with(func() { assert.True(t, s.stream.IsStopped()) })
			assert.Equal(t, State{Synced: true}, Watched(store).State(store))
			assert.Equal(t, first, store.Items(Watched(store))[0])
		}
		store.Pace(true)
		burst("n3", "n4")
		time.Sleep(pacedRest + time.Millisecond)
		assert.Equal(t, []string{"n4"}, store.Items(Watched(store)))

		burst("n5", "n6")
		s.with(func() { store.Pace(false) })
		assert.Equal(t, []string{"n6"}, store.Items(Watched(store)))
		s.with(func() { s.stream.Modify(new(pod("a", "n7", "4"))) })
		s.with(func() { assert.False(t, s.stream.IsStopped()) })
	})
}

func TestAKindThatIsInstalledLaterIsFound(t *testing.T) {
	withRunningStore(t, apierrors.NewNotFound(corev1.Resource("pods"), ""), func(t *testing.T, s *server, store *Store[string]) {
		require.Equal(t, State{Synced: true, NotInstalled: true}, Watched(store).State(store))
		s.with(func() { s.fault = nil })
		assert.Len(t, store.Items(List(t.Context(), store)), 2, "by a fresh read at once")
		assert.Empty(t, store.Items(Watched(store)))
		time.Sleep(notInstalledRetry + time.Second)
		assert.Len(t, store.Items(Watched(store)), 2)
	})
}

func TestAFailedListShowsNothingOfTheWatchOrOfAnEarlierList(t *testing.T) {
	withRunningStore(t, nil, func(t *testing.T, s *server, store *Store[string]) {
		earlier := List(t.Context(), store)
		s.with(func() { s.fault = errors.New("forbidden") })
		later := List(t.Context(), store)

		assert.False(t, later.State(store).Synced)
		assert.Empty(t, store.Items(later))
		assert.Len(t, store.Items(earlier), 2)
		assert.True(t, Watched(store).State(store).Synced)
	})
}

func TestASnapshotOutlivesAReset(t *testing.T) {
	withRunningStore(t, nil, func(t *testing.T, _ *server, store *Store[string]) {
		snapshot := Watched(store)
		store.Reset()
		assert.True(t, snapshot.State(store).Synced)
		assert.Equal(t, []string{"n1", "n2"}, store.Items(snapshot))
		assert.False(t, Watched(store).State(store).Synced)
	})
}
