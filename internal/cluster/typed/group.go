// Package typed has the clients for the kinds that zedkube reads and writes. They stand in for the generated clients,
// which link and register every API group of Kubernetes, and so take a fifth of the agent's memory.
package typed

import (
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// Server says how to reach an API server.
type Server interface {
	Config() *rest.Config
	HTTP() *http.Client
}

// Group is the client for one version of an API group.
type Group struct {
	REST       rest.Interface
	parameters runtime.ParameterCodec
}

// AddTypes registers Go types in a scheme, as the function AddToScheme of an API's package does.
type AddTypes = func(*runtime.Scheme) error

// NewCustomGroup is for custom resources, which are served as JSON. It does no I/O.
func NewCustomGroup(server Server, version schema.GroupVersion, types ...AddTypes) (Group, error) {
	return newGroup(server.Config(), server.HTTP(), version, types)
}

// newBuiltInGroup asks for protobuf, which decodes several times faster.
func newBuiltInGroup(server Server, version schema.GroupVersion, types ...AddTypes) (Group, error) {
	config := server.Config()
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return newGroup(config, server.HTTP(), version, types)
}

func newGroup(config *rest.Config, httpClient *http.Client, version schema.GroupVersion, types runtime.SchemeBuilder) (Group, error) {
	scheme := runtime.NewScheme()
	if err := types.AddToScheme(scheme); err != nil {
		return Group{}, err
	}
	metav1.AddToGroupVersion(scheme, version) // the options of requests, and the Status of a refusal
	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.APIPath = "/apis"
	if version.Group == "" {
		config.APIPath = "/api"
	}
	client, err := rest.RESTClientForConfigAndClient(config, httpClient)
	return Group{REST: client, parameters: runtime.NewParameterCodec(scheme)}, err
}

// Object is an API object with a name.
type Object interface {
	runtime.Object
	metav1.Object
}

// Client reads and writes the objects O of one resource, whose lists are L.
type Client[O Object, L runtime.Object] = gentype.ClientWithList[O, L]

// The pointers to the structs of an object and of a list.
type (
	objectPointer[T any] interface {
		*T
		Object
	}
	listPointer[T any] interface {
		*T
		runtime.Object
	}
)

// NewClient returns the client for the resource of that plural name. With no namespace it is for the whole cluster.
func NewClient[O, L any, OP objectPointer[O], LP listPointer[L]](g Group, plural, namespace string) *Client[OP, LP] {
	return gentype.NewClientWithList(plural, g.REST, g.parameters, namespace, func() OP { return new(O) }, func() LP { return new(L) })
}
