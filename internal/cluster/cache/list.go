package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	kubejson "sigs.k8s.io/json"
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

// CustomResource is a resource in all namespaces, which the API serves as JSON.
type CustomResource struct {
	Client rest.Interface // of its group and version
	Plural string
	Watch  func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// pointerTo is the pointer to a struct, through which that is an API object.
type pointerTo[O any] interface {
	*O
	runtime.Object
}

// NewStreamed is New for a resource with many objects. It decodes a list one object at a time,
// where a typed client holds both the whole reply and all that it has made of it.
func NewStreamed[O any, P pointerTo[O], T any](name string, resource CustomResource, convert func(P) (T, bool), options Options) *Store[T] {
	readPage := func(ctx context.Context, o metav1.ListOptions, visit func(runtime.Object)) (metav1.ListInterface, error) {
		request := resource.Client.Get().Resource(resource.Plural).SpecificallyVersionedParams(&o, metav1.ParameterCodec, metav1.SchemeGroupVersion)
		body, err := request.Stream(ctx)
		if err != nil {
			return nil, err
		}
		defer func() { _ = body.Close() }()
		page, err := decodeList(body, func(object *O) { visit(P(object)) })
		if err != nil {
			return nil, fmt.Errorf("reading the reply: %w", err)
		}
		return page, nil
	}
	return newStore(name, readPage, resource.Watch, convert, options)
}

var errNotAList = errors.New("it is not a list")

// decodeList hands each item to visit, and returns the list's own metadata. A reply that
// breaks off or has no field for the items is an error, since it must not read as fewer objects.
func decodeList[O any](body io.Reader, visit func(*O)) (*metav1.ListMeta, error) {
	decoder := kubejson.NewDecoderCaseSensitivePreserveInts(body)
	if err := expectDelimiter(decoder, '{'); err != nil {
		return nil, err
	}
	var listMeta metav1.ListMeta
	hasItems := false
	for decoder.More() {
		field, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		switch field {
		case "items":
			hasItems = true
			err = decodeItems(decoder, visit)
		case "metadata":
			err = decoder.Decode(&listMeta)
		default:
			err = decoder.Decode(&runtime.RawExtension{})
		}
		if err != nil {
			return nil, err
		}
	}
	if err := expectDelimiter(decoder, '}'); err != nil {
		return nil, err
	}
	if !hasItems {
		return nil, errNotAList
	}
	return &listMeta, nil
}

func decodeItems[O any](decoder kubejson.Decoder, visit func(*O)) error {
	opening, err := decoder.Token()
	if err != nil || opening == nil { // null stands for no items
		return err
	}
	if opening != json.Delim('[') {
		return errNotAList
	}
	for decoder.More() {
		var object O
		if err := decoder.Decode(&object); err != nil {
			return err
		}
		visit(&object)
	}
	return expectDelimiter(decoder, ']')
}

func expectDelimiter(decoder kubejson.Decoder, delimiter json.Delim) error {
	token, err := decoder.Token()
	if err == nil && token != delimiter {
		return errNotAList
	}
	return err
}
