// Package cache keeps a small, converted copy of one kind of API object, and
// knows at each moment whether that copy is current. An informer cannot say
// that: it keeps serving its cache while its watch is down.
package cache

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// pageSize bounds how many whole objects are in memory at once.
const pageSize = 500

// Client is the reading part of a typed client.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// From chooses between the watched copy and the one that Load has read.
type From bool

// The two copies. A feed that has not been loaded answers from its watch.
const (
	Watched From = false
	Loaded  From = true
)

// State says whether a copy can be trusted.
type State struct {
	Current bool
	Absent  bool  // the API does not serve this kind; Current is set too
	Err     error // why it is not current; nil while the first read is under way
}

// Feed is a Store of any type.
type Resource interface {
	Name() string
	State(From) State
	// Run watches until ctx ends, and calls changed after each change.
	Run(ctx context.Context, changed func())
	// Reset forgets the watched copy. The context of Run must have ended.
	Reset()
	// Hasten makes watches short, so that one that has gone silent is soon replaced.
	Hasten(on bool)
	Load(context.Context) error
	Unload()
}

// Options narrow a Store.
type Options struct {
	Fields   string // a field selector
	Optional bool   // the kind may not be installed
	// Bulky lets a watch start from the API server's own cache, which is as
	// current as the watch itself, and far quicker than etcd. Load never does.
	Bulky bool
}

// Store is the Feed of one kind.
type Store[T any] struct {
	name     string
	options  Options
	list     func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch    func(context.Context, metav1.ListOptions) (watch.Interface, error)
	convert  func(runtime.Object) (T, bool)
	hasty    atomic.Bool
	hastened chan struct{}

	mu      sync.Mutex // guards the copies
	watched contents[T]
	loaded  *contents[T]
}

type contents[T any] struct {
	State
	items  map[string]T
	sorted []T // nil after a change
}

// New returns a Store of what convert makes of each object. It leaves out
// those for which convert returns false.
func New[L, O runtime.Object, T any](name string, client Client[L], convert func(O) (T, bool), options Options) *Store[T] {
	return &Store[T]{name: name, options: options, watch: client.Watch, hastened: make(chan struct{}, 1),
		list: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return client.List(ctx, o) },
		convert: func(object runtime.Object) (item T, keep bool) {
			if typed, ok := object.(O); ok {
				return convert(typed)
			}
			return item, false
		}}
}

// Name is the resource, for people.
func (s *Store[T]) Name() string { return s.name }

func (s *Store[T]) copyLocked(from From) *contents[T] {
	if from == Loaded && s.loaded != nil {
		return s.loaded
	}
	return &s.watched
}

// State says whether that copy can be trusted.
func (s *Store[T]) State(from From) State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.copyLocked(from).State
}

// Items returns that copy, ordered by namespace and name. It must not be changed.
func (s *Store[T]) Items(from From) []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.copyLocked(from)
	if c.sorted == nil && len(c.items) > 0 {
		c.sorted = make([]T, 0, len(c.items))
		for _, key := range slices.Sorted(maps.Keys(c.items)) {
			c.sorted = append(c.sorted, c.items[key])
		}
	}
	return c.sorted
}

// Reset forgets the watched copy.
func (s *Store[T]) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watched = contents[T]{}
}

// Load reads everything from etcd's present state, beside the watched copy.
func (s *Store[T]) Load(ctx context.Context) error {
	c, _ := s.read(ctx, "")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded = &c
	return c.Err
}

// Unload forgets what Load has read.
func (s *Store[T]) Unload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded = nil
}

// read lists everything. With an empty from, the API server answers consistently.
func (s *Store[T]) read(ctx context.Context, from string) (c contents[T], version string) {
	c.items = map[string]T{}
	options := metav1.ListOptions{FieldSelector: s.options.Fields, Limit: pageSize, ResourceVersion: from}
	for {
		page, err := s.readPage(ctx, options, c.items)
		switch {
		case s.options.Optional && apierrors.IsNotFound(err):
			return contents[T]{State: State{Current: true, Absent: true}}, ""
		case err != nil:
			return contents[T]{State: State{Err: err}}, ""
		}
		if options.Continue, options.ResourceVersion = page.GetContinue(), ""; options.Continue == "" {
			c.Current = true
			return c, page.GetResourceVersion()
		}
	}
}

func (s *Store[T]) readPage(ctx context.Context, options metav1.ListOptions, into map[string]T) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := s.list(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := meta.EachListItem(list, func(object runtime.Object) error {
		if item, keep := s.convert(object); keep {
			into[keyOf(object)] = item
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("not a list: %w", err)
	}
	return meta.ListAccessor(list)
}

func keyOf(object runtime.Object) string {
	if o, ok := object.(metav1.Object); ok {
		return o.GetNamespace() + "/" + o.GetName()
	}
	return ""
}

// apply reports whether the event has changed anything that a rule reads.
func (c *contents[T]) apply(key string, item T, keep bool) bool {
	old, had := c.items[key]
	switch {
	case keep && (!had || !reflect.DeepEqual(old, item)):
		c.items[key] = item
	case !keep && had:
		delete(c.items, key)
	default:
		return false
	}
	c.sorted = nil
	return true
}
