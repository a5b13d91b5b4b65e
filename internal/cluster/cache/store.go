// Package cache keeps a small, converted copy of the objects of one API resource,
// and knows at each moment whether that copy is in sync. client-go cannot tell: an informer's
// HasSynced stays true while its watch is down, and its Reflector only logs why a watch has ended.
package cache

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// ListerWatcher is the reading part of a typed client.
type ListerWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type watchFunc func(context.Context, metav1.ListOptions) (watch.Interface, error)

// State says whether a resource's objects are known.
type State struct {
	Synced       bool
	NotInstalled bool  // the API does not serve the resource; Synced is set too
	Err          error // why it is not synced; nil while the first list is under way
}

// Resource is a Store of any item type.
type Resource interface {
	Name() string
	Run(ctx context.Context, changed func())
	Reset()
	UseShortWatches(on bool)

	watched() entry
	listed(context.Context, consistency) entry
}

// Options say what a Store reads, and how.
type Options struct {
	FieldSelector string
	LabelSelector string
	// Optional marks a custom resource, which counts as empty if it is not installed.
	Optional bool
	// AwaitInstalled, if set, replaces the pause between two looks for a resource that is not installed.
	// It returns nil once that may have changed.
	AwaitInstalled func(context.Context) error
	// FromWatchCache lets the list that precedes a watch come from the API server's watch
	// cache, which is far quicker than etcd, and lags no more than the watch itself. That list comes
	// in one page, so it suits a selector that matches few objects, or a store from NewStreamed.
	FromWatchCache bool
}

// Store holds one item of type T for each object of a resource.
type Store[T any] struct {
	name      string
	options   Options
	readPage  pageFunc
	openWatch watchFunc
	convert   func(runtime.Object) (item T, keep bool)

	shortWatches atomic.Bool
	paced        atomic.Bool
	hurried      chan struct{} // tells Run that shortWatches has been set, or paced cleared

	mu     sync.Mutex // guards the fields below
	state  State
	items  map[string]T // by namespace and name
	sorted []T          // the values of items; nil after a change
}

// New returns a Store of what convert makes of each object. It leaves out the
// objects for which convert returns false. The name is for messages.
func New[L, O runtime.Object, T any](name string, client ListerWatcher[L], convert func(O) (T, bool), options Options) *Store[T] {
	return newStore(name, wholePages(client), client.Watch, convert, options)
}

func newStore[O runtime.Object, T any](name string, readPage pageFunc, openWatch watchFunc, convert func(O) (T, bool), options Options) *Store[T] {
	return &Store[T]{
		name:      name,
		options:   options,
		readPage:  readPage,
		openWatch: openWatch,
		convert: func(object runtime.Object) (item T, keep bool) {
			if typed, ok := object.(O); ok {
				return convert(typed)
			}
			return item, false
		},
		hurried: make(chan struct{}, 1),
	}
}

// Name describes the resource in messages.
func (s *Store[T]) Name() string { return s.name }

// Reset empties the store. The context of Run must have ended.
func (s *Store[T]) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replaceLocked(State{}, nil)
}

// UseShortWatches renews the watch often, so that a dead connection is soon noticed.
func (s *Store[T]) UseShortWatches(on bool) {
	if wasOn := s.shortWatches.Swap(on); on && !wasOn {
		s.hurry()
	}
}

// Pace lets the store lag: after a change it closes its watch for a while, and then lists again.
// A burst of writes then costs one copy of the object, where a watch is sent each version whole.
func (s *Store[T]) Pace(on bool) {
	if wasOn := s.paced.Swap(on); wasOn && !on {
		s.hurry()
	}
}

func (s *Store[T]) hurry() {
	select {
	case s.hurried <- struct{}{}:
	default:
	}
}

func (s *Store[T]) watched() entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sorted == nil {
		s.sorted = sortedValues(s.items)
	}
	return typedEntry[T]{State: s.state, items: s.sorted}
}

func (s *Store[T]) replaceLocked(state State, items map[string]T) {
	s.state = state
	s.items = items
	s.sorted = nil
}

// putLocked reports whether the item is new or differs from the stored one.
func (s *Store[T]) putLocked(key string, item T) bool {
	if old, found := s.items[key]; found && reflect.DeepEqual(old, item) {
		return false
	}
	s.items[key] = item
	s.sorted = nil
	return true
}

// deleteLocked reports whether there was such an item.
func (s *Store[T]) deleteLocked(key string) bool {
	if _, found := s.items[key]; !found {
		return false
	}
	delete(s.items, key)
	s.sorted = nil
	return true
}

func sortedValues[T any](items map[string]T) []T {
	values := slices.Grow([]T(nil), len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		values = append(values, items[key])
	}
	return values
}

func keyOf(object runtime.Object) string {
	if o, ok := object.(metav1.Object); ok {
		return o.GetNamespace() + "/" + o.GetName()
	}
	return ""
}

// Snapshot holds the state and the items of some resources. Each resource's state
// and items belong together, and later events or lists do not change them.
// A resource that is not in the snapshot is not synced, and has no items.
type Snapshot map[Resource]entry

// entry is a typedEntry of any item type.
type entry interface{ state() State }

type typedEntry[T any] struct {
	State
	items []T
}

func (e typedEntry[T]) state() State { return e.State }

// Watched returns what the watches of those resources show now. A resource whose
// watch has failed is not synced, but keeps its last items.
func Watched(resources ...Resource) Snapshot {
	snapshot := make(Snapshot, len(resources))
	for _, resource := range resources {
		snapshot[resource] = resource.watched()
	}
	return snapshot
}

// List makes a consistent list of each resource, all at once. It neither reads nor
// changes what the watches hold. A resource that cannot be listed has no items.
func List(ctx context.Context, resources ...Resource) Snapshot {
	return listAll(ctx, mostRecent, resources)
}

// ListCached is List from the API server's watch cache. That is far quicker than etcd, and lags as a watch does.
func ListCached(ctx context.Context, resources ...Resource) Snapshot {
	return listAll(ctx, anyVersion, resources)
}

func listAll(ctx context.Context, version consistency, resources []Resource) Snapshot {
	entries := make([]entry, len(resources))
	var lists sync.WaitGroup
	for i, resource := range resources {
		lists.Go(func() { entries[i] = resource.listed(ctx, version) })
	}
	lists.Wait()

	snapshot := make(Snapshot, len(resources))
	for i, resource := range resources {
		snapshot[resource] = entries[i]
	}
	return snapshot
}

// State says whether the snapshot knows the resource's objects.
func (s Snapshot) State(resource Resource) State {
	if e, found := s[resource]; found {
		return e.state()
	}
	return State{}
}

// Items returns the store's items in the snapshot, ordered by namespace and name.
// The caller must not change them.
func (s *Store[T]) Items(snapshot Snapshot) []T {
	e, _ := snapshot[s].(typedEntry[T])
	return e.items
}
