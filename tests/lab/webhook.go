package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// admission is one rule of a validating webhook that fails closed.
type admission struct {
	resource  schema.GroupVersionResource
	operation registrationv1.OperationType
	condition string // in CEL
	code      int32
	// refusal runs under the lab's mutex, and returns "" to admit.
	refusal func(*admissionv1.AdmissionRequest) string
}

// notByModels spares the models' own writes, which hold the mutex that a webhook needs.
const notByModels = `request.userInfo.username != "` + adminUser + `"`

// serveWebhook registers the rules. While down is set, the API server cannot reach them.
func (l *Lab) serveWebhook(domain string, down *atomic.Bool, rules ...admission) {
	mux := http.NewServeMux()
	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = discardLog()
	server.StartTLS()
	l.t.Cleanup(server.Close)
	config := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: domain}}
	for i, rule := range rules {
		path := fmt.Sprintf("/%d", i)
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if down.Load() {
				abort()
			}
			l.review(w, r, rule)
		})
		config.Webhooks = append(config.Webhooks, registrationv1.ValidatingWebhook{
			Name: fmt.Sprintf("validator-%d.%s", i, domain), AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun), TimeoutSeconds: new(int32(30)),
			ClientConfig:    registrationv1.WebhookClientConfig{URL: new(server.URL + path), CABundle: certificatePEM(server.Certificate().Raw)},
			MatchConditions: []registrationv1.MatchCondition{{Name: "applies", Expression: rule.condition}},
			Rules: []registrationv1.RuleWithOperations{{Operations: []registrationv1.OperationType{rule.operation}, Rule: registrationv1.Rule{
				APIGroups: []string{rule.resource.Group}, APIVersions: []string{rule.resource.Version}, Resources: []string{rule.resource.Resource}}}},
		})
	}
	_, err := l.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(l.t.Context(), config, metav1.CreateOptions{})
	l.must(err)
}

func (l *Lab) review(w http.ResponseWriter, r *http.Request, rule admission) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	unlock := l.lockAndWake()
	refusal := rule.refusal(review.Request)
	unlock()
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: refusal == "",
		Result: &metav1.Status{Code: rule.code, Message: refusal}}
	review.Request = nil
	reply(w, http.StatusOK, review)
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
