package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	kubejson "sigs.k8s.io/json"
)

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
