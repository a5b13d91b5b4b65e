package lab

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	virtv1 "kubevirt.io/api/core/v1"
)

const subresourcePath = "/apis/" + virtv1.SubresourceGroupName + "/v1"

// serveSubresources puts virt-api's evacuate/cancel behind the API server's aggregation layer, as on a real cluster.
func (k *kubevirtModel) serveSubresources() {
	l := k.lab
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+subresourcePath, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
			GroupVersion: virtv1.SubresourceGroupName + "/v1",
			APIResources: []metav1.APIResource{{Name: "virtualmachineinstances/evacuate/cancel", Namespaced: true}}})
	})
	mux.HandleFunc("PUT "+subresourcePath+"/namespaces/"+Namespace+"/virtualmachineinstances/{name}/evacuate/cancel", k.serveEvacuateCancel)
	address := l.serveTLS(mux).Listener.Addr().(*net.TCPAddr)

	putSpec(l, &lastWritten{}, l.Kube.CoreV1().Services(kubevirtNamespace), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: virtAPI},
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: address.IP.String()}})
	// The APIService type is in a module that nothing else here needs.
	service := fmt.Appendf(nil, `{"metadata": {"name": "v1.%[1]s"}, "spec": {"group": %[1]q, "version": "v1", "groupPriorityMinimum": 1000,
		"versionPriority": 15, "insecureSkipTLSVerify": true, "service": {"namespace": %[2]q, "name": %[3]q, "port": %[4]d}}}`,
		virtv1.SubresourceGroupName, kubevirtNamespace, virtAPI, address.Port)
	client := l.Kube.Discovery().RESTClient()
	l.must(client.Post().AbsPath("/apis/apiregistration.k8s.io/v1/apiservices").SetHeader("Content-Type", "application/json").
		Body(service).Do(l.t.Context()).Error())
	l.Await("KubeVirt's subresources are served", func() bool {
		return client.Get().AbsPath(subresourcePath).MaxRetries(0).Do(l.t.Context()).Error() == nil
	})
}

func (k *kubevirtModel) serveEvacuateCancel(w http.ResponseWriter, r *http.Request) {
	if !k.apiServes() {
		refuse(w, http.StatusServiceUnavailable)
		return
	}
	if !k.mayCancelEvacuation(r) {
		refuse(w, http.StatusForbidden)
		return
	}
	var options struct {
		EvacuationNodeName string `json:"evacuationNodeName"`
	}
	if json.NewDecoder(r.Body).Decode(&options) != nil {
		refuse(w, http.StatusBadRequest)
		return
	}
	defer k.lab.lockAndWake()()
	v := k.vm(r.PathValue("name"))
	switch {
	case v == nil || v.instance == nil:
		refuse(w, http.StatusNotFound)
	case !v.now.Evacuating:
	case options.EvacuationNodeName != v.now.Node:
		refuse(w, http.StatusInternalServerError)
	default:
		v.now.Evacuating = false
		k.lab.logEvent("the evacuation of %s is cancelled", v.Name)
		k.reportInstance(v)
	}
}

// mayCancelEvacuation is virt-api's own check, of the subresource evacuate/cancel.
// The API server has made one already, in which the subresource is only evacuate.
func (k *kubevirtModel) mayCancelEvacuation(r *http.Request) bool {
	review, err := k.lab.Kube.AuthorizationV1().SubjectAccessReviews().Create(k.lab.t.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: r.Header.Get("X-Remote-User"), Groups: r.Header.Values("X-Remote-Group"),
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "update", Group: virtv1.SubresourceGroupName,
				Resource: "virtualmachineinstances", Subresource: "evacuate/cancel", Namespace: Namespace, Name: r.PathValue("name")}},
	}, metav1.CreateOptions{})
	return !k.lab.failed(err) && review.Status.Allowed
}
