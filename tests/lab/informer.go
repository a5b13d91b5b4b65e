package lab

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

type object interface {
	metav1.Object
	runtime.Object
}

// lister is the part of a typed client that the models read with.
type lister[L runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// informer is the models' cache of one kind. Each change steps the models.
type informer[T object] struct {
	store   cache.Store
	deleted sync.Map // of types.UID
}

// startInformer starts the cache and waits until it is full. onChange may be nil.
func startInformer[T object, L runtime.Object](l *Lab, api lister[L], example T, onChange func(object T, deleted bool)) *informer[T] {
	w := &informer[T]{}
	changed := func(item any, deleted bool) {
		if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = tombstone.Obj
		}
		object := item.(T)
		if deleted {
			w.deleted.Store(object.GetUID(), true)
		}
		if onChange != nil {
			onChange(object, deleted)
		}
		l.wakeModels()
	}
	store, controller := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: example,
		ListerWatcher: plainListWatch{&cache.ListWatch{WatchFuncWithContext: api.Watch,
			ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return api.List(ctx, o) }}},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(item any) { changed(item, false) },
			UpdateFunc: func(_, item any) { changed(item, false) },
			DeleteFunc: func(item any) { changed(item, true) },
		},
	})
	w.store = store
	l.workers.Go(func() { controller.RunWithContext(l.t.Context()) })
	l.Await("a cache is filled", controller.HasSynced)
	return w
}

// plainListWatch lists and then watches, which every supported etcd allows.
type plainListWatch struct{ *cache.ListWatch }

func (plainListWatch) IsWatchListSemanticsUnSupported() bool { return true }

// get returns the cached object, or nil. It must not be changed.
func (w *informer[T]) get(namespace, name string) (object T) {
	if item, ok, _ := w.store.GetByKey(cache.NewObjectName(namespace, name).String()); ok {
		return item.(T)
	}
	return object
}

func (w *informer[T]) list() (objects []T) {
	for _, item := range w.store.List() {
		objects = append(objects, item.(T))
	}
	return objects
}

// gone tells an object that was deleted from one that the cache has yet to see.
func (w *informer[T]) gone(uid types.UID) bool {
	_, deleted := w.deleted.Load(uid)
	return deleted
}
