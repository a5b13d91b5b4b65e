package cache

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// requestTimeout bounds the request for one page, and the opening of a watch.
const requestTimeout = 30 * time.Second

const pageSize = 500

// consistency is the resourceVersion with which a list says how recent it must be.
type consistency string

const (
	mostRecent consistency = ""
	// anyVersion is answered from the API server's watch cache, in one page.
	anyVersion consistency = "0"
)

// ErrNoAnswer is the State.Err of a resource whose request is taking too long.
var ErrNoAnswer = errors.New("the API server does not answer")

// listResult is the outcome of listing all pages.
type listResult[T any] struct {
	State
	items           map[string]T
	resourceVersion string
}

// pageFunc reads one page of a list, and hands each of its objects to visit.
type pageFunc func(ctx context.Context, options metav1.ListOptions, visit func(runtime.Object)) (metav1.ListInterface, error)

// wholePages decodes each page at once, as a typed client does.
func wholePages[L runtime.Object](client ListerWatcher[L]) pageFunc {
	return func(ctx context.Context, options metav1.ListOptions, visit func(runtime.Object)) (metav1.ListInterface, error) {
		page, err := client.List(ctx, options)
		if err != nil {
			return nil, err
		}
		err = meta.EachListItem(page, func(object runtime.Object) error {
			visit(object)
			return nil
		})
		if err != nil {
			return nil, err
		}
		return meta.ListAccessor(page)
	}
}

func (s *Store[T]) listed(ctx context.Context, version consistency) entry {
	result := s.list(ctx, version)
	return typedEntry[T]{State: result.State, items: sortedValues(result.items)}
}

// list converts the objects as they come, so that few whole objects are in memory at once.
func (s *Store[T]) list(ctx context.Context, version consistency) listResult[T] {
	items := map[string]T{}
	resourceVersion, err := s.eachObject(ctx, version, func(object runtime.Object) {
		if item, keep := s.convert(object); keep {
			items[keyOf(object)] = item
		}
	})
	switch {
	case s.options.Optional && apierrors.IsNotFound(err):
		return listResult[T]{State: State{Synced: true, NotInstalled: true}}
	case errors.Is(err, context.DeadlineExceeded):
		return listResult[T]{State: State{Err: ErrNoAnswer}}
	case err != nil:
		return listResult[T]{State: State{Err: err}}
	}
	return listResult[T]{State: State{Synced: true}, items: items, resourceVersion: resourceVersion}
}

// eachObject reads all the pages, and returns the list's version.
func (s *Store[T]) eachObject(ctx context.Context, version consistency, visit func(runtime.Object)) (resourceVersion string, err error) {
	options := metav1.ListOptions{
		FieldSelector: s.options.FieldSelector, LabelSelector: s.options.LabelSelector, ResourceVersion: string(version), Limit: pageSize,
	}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := s.readPage(pageCtx, options, visit)
		cancel()
		if err != nil {
			return "", err
		}
		if page.GetContinue() == "" {
			return page.GetResourceVersion(), nil
		}
		options.Continue = page.GetContinue()
		options.ResourceVersion = "" // the token has the version
	}
}
