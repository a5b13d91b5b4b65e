package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// webhook is one product's admission server. Its rules fail closed, and run under the lab's mutex.
type webhook struct {
	domain string
	serves func() bool // while it does not, the API server cannot reach it
}

// match selects the requests that a rule sees.
type match struct {
	resource  schema.GroupVersionResource
	operation registrationv1.OperationType
	condition string // in CEL
}

type validation struct {
	match
	code    int32
	refusal func(*admissionv1.AdmissionRequest) string // "" admits
}

type mutation struct {
	match
	patch func(*admissionv1.AdmissionRequest) []patchOperation
}

// patchOperation is one step of a JSON patch.
type patchOperation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

// notByModels spares the models' own writes, which hold the mutex that a webhook needs.
const notByModels = `request.userInfo.username != "` + adminUser + `"`

func (l *Lab) serveValidation(hook webhook, rules ...validation) {
	config := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: hook.domain}}
	for i, rule := range rules {
		client := l.serveReviews(hook, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
			refusal := rule.refusal(request)
			return admissionv1.AdmissionResponse{Allowed: refusal == "", Result: &metav1.Status{Code: rule.code, Message: refusal}}
		})
		config.Webhooks = append(config.Webhooks, registrationv1.ValidatingWebhook{
			Name: fmt.Sprintf("validator-%d.%s", i, hook.domain), AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun), TimeoutSeconds: new(int32(30)),
			ClientConfig: client, MatchConditions: rule.conditions(), Rules: rule.rules(),
		})
	}
	_, err := l.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(l.t.Context(), config, metav1.CreateOptions{})
	l.must(err)
}

func (l *Lab) serveMutation(hook webhook, rule mutation) {
	client := l.serveReviews(hook, func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		patch := rule.patch(request)
		if len(patch) == 0 {
			return admissionv1.AdmissionResponse{Allowed: true}
		}
		return admissionv1.AdmissionResponse{Allowed: true, Patch: marshal(l, patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	config := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: hook.domain},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "mutator." + hook.domain, AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(registrationv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
			ClientConfig: client, MatchConditions: rule.conditions(), Rules: rule.rules(),
		}}}
	_, err := l.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(l.t.Context(), config, metav1.CreateOptions{})
	l.must(err)
}

// serveReviews starts a server for one rule, and returns how to reach it.
func (l *Lab) serveReviews(hook webhook, answer func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse) registrationv1.WebhookClientConfig {
	server := l.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !hook.serves() {
			abort()
		}
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		unlock := l.lockAndWake()
		response := answer(review.Request)
		unlock()
		response.UID = review.Request.UID
		reply(w, http.StatusOK, admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &response})
	}))
	return registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: certificatePEM(server.Certificate().Raw)}
}

// serveTLS serves on loopback until the lab ends.
func (l *Lab) serveTLS(handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = discardLog()
	server.StartTLS()
	l.t.Cleanup(server.Close)
	return server
}

func (m match) conditions() []registrationv1.MatchCondition {
	return []registrationv1.MatchCondition{{Name: "applies", Expression: m.condition}}
}

func (m match) rules() []registrationv1.RuleWithOperations {
	return []registrationv1.RuleWithOperations{{Operations: []registrationv1.OperationType{m.operation}, Rule: registrationv1.Rule{
		APIGroups: []string{m.resource.Group}, APIVersions: []string{m.resource.Version}, Resources: []string{m.resource.Resource}}}}
}

// decoded adapts a check of the typed object that is being written.
func decoded[O any](refusal func(*O) string) func(*admissionv1.AdmissionRequest) string {
	return func(request *admissionv1.AdmissionRequest) string {
		var object O
		if err := json.Unmarshal(request.Object.Raw, &object); err != nil {
			return err.Error()
		}
		return refusal(&object)
	}
}

func decodeUpdate[O any](l *Lab, request *admissionv1.AdmissionRequest) (before, after O) {
	l.failed(json.Unmarshal(request.OldObject.Raw, &before))
	l.failed(json.Unmarshal(request.Object.Raw, &after))
	return before, after
}
