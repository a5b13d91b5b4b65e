package cache

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// requestTimeout bounds the request for one page, and the opening of a watch.
const requestTimeout = 30 * time.Second

// The resourceVersions with which a list can ask for its consistency.
const (
	mostRecent = ""
	anyVersion = "0"
)

// ErrNoAnswer is the State.Err of a resource whose request is taking too long.
var ErrNoAnswer = errors.New("the API server does not answer")

// listResult is the outcome of listing all pages.
type listResult[T any] struct {
	State
	items           map[string]T
	resourceVersion string
}

func (s *Store[T]) listed(ctx context.Context) entry {
	result := s.list(ctx, mostRecent)
	return typedEntry[T]{State: result.State, items: sortedValues(result.items)}
}

// list converts the objects page by page, so that few whole objects are in memory at once.
func (s *Store[T]) list(ctx context.Context, resourceVersion string) listResult[T] {
	result := listResult[T]{State: State{Synced: true}, items: map[string]T{}}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		page, err := s.listFunc(ctx, options)
		if err != nil {
			return nil, err
		}
		result.resourceVersion, err = meta.NewAccessor().ResourceVersion(page)
		return page, err
	})
	pages.PageBufferSize = 0
	options := metav1.ListOptions{FieldSelector: s.options.FieldSelector, LabelSelector: s.options.LabelSelector, ResourceVersion: resourceVersion}
	err := pages.EachListItem(ctx, options, func(object runtime.Object) error {
		if item, keep := s.convert(object); keep {
			result.items[keyOf(object)] = item
		}
		return nil
	})
	switch {
	case s.options.Optional && apierrors.IsNotFound(err):
		return listResult[T]{State: State{Synced: true, NotInstalled: true}}
	case s.options.MayBeForbidden && apierrors.IsForbidden(err):
		return listResult[T]{State: State{Synced: true, NotInstalled: true, Forbidden: true}}
	case errors.Is(err, context.DeadlineExceeded):
		return listResult[T]{State: State{Err: ErrNoAnswer}}
	case err != nil:
		return listResult[T]{State: State{Err: err}}
	}
	return result
}
