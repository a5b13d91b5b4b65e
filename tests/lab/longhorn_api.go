package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"

	rancher "github.com/longhorn/longhorn-manager/client"
	longhorn "github.com/longhorn/longhorn-manager/k8s/pkg/apis/longhorn/v1beta2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The volume actions that the REST API serves.
const (
	ActionUpdateReplicaCount       = "updateReplicaCount"
	ActionOfflineReplicaRebuilding = "offlineReplicaRebuilding"
	ActionReplicaRemove            = "replicaRemove"
)

// LonghornCall is one action that the REST API was asked for.
type LonghornCall struct {
	Volume, Action string
	Argument       string // the count, the mode or the replica's name
	Refusal        string // empty if it was carried out
}

// longhornAPI is Longhorn's REST API, as its Go client speaks it.
type longhornAPI struct {
	lab *Lab
	url string

	// The lab's mutex guards these.
	calls []LonghornCall
	down  bool
}

// actionInput holds the input of any of the actions.
type actionInput struct {
	ReplicaCount      int    `json:"replicaCount"`
	OfflineRebuilding string `json:"offlineRebuilding"`
	Name              string `json:"name"`
}

type apiError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// LonghornURL is the address of the REST API, for storage.longhornURL.
func (l *Lab) LonghornURL() string { return l.restAPI.url }

// LonghornCalls returns the actions that the REST API was asked for, in order.
func (l *Lab) LonghornCalls() []LonghornCall {
	defer l.lock()()
	return slices.Clone(l.restAPI.calls)
}

// SetLonghornAPIDown has the REST API answer 503, or ends that.
func (l *Lab) SetLonghornAPIDown(down bool) {
	defer l.lock()()
	l.restAPI.down = down
}

func (l *Lab) serveLonghornAPI() *longhornAPI {
	a := &longhornAPI{lab: l}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1", a.schemas)
	mux.HandleFunc("GET /v1/schemas", a.schemas)
	mux.HandleFunc("/v1/volumes/{name}", a.volume)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer l.lockAndWake()()
		if a.down || l.storage == nil || !l.storage.serves() {
			reply(w, http.StatusServiceUnavailable, apiError{"error", "longhorn-manager is not running"})
			return
		}
		mux.ServeHTTP(w, r)
	}))
	l.t.Cleanup(server.Close)
	a.url = server.URL + "/v1"
	return a
}

func (a *longhornAPI) schemas(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("X-API-Schemas", a.url+"/schemas")
	reply(w, http.StatusOK, rancher.Schemas{Data: []rancher.Schema{{
		Resource:   rancher.Resource{Id: rancher.VOLUME_TYPE, Type: "schema", Links: map[string]string{rancher.COLLECTION: a.url + "/volumes"}},
		PluralName: "volumes", ResourceMethods: []string{http.MethodGet},
	}}})
}

func (a *longhornAPI) volume(w http.ResponseWriter, r *http.Request) {
	v := a.lab.volume(r.PathValue("name"))
	if v == nil {
		reply(w, http.StatusNotFound, apiError{"error", "unable to get volume: not found"})
		return
	}
	if r.Method == http.MethodPost {
		call := LonghornCall{Volume: v.Name, Action: r.URL.Query().Get("action")}
		var input actionInput
		err := json.NewDecoder(r.Body).Decode(&input)
		if err == nil {
			call.Argument, err = a.act(v, call.Action, input)
		}
		if err != nil {
			call.Refusal = err.Error()
		}
		a.calls = append(a.calls, call)
		a.lab.logEvent("Longhorn's API gets %s %s for %s %s", call.Action, call.Argument, v.Name, call.Refusal)
		if err != nil {
			reply(w, http.StatusInternalServerError, apiError{"error", call.Refusal})
			return
		}
	}
	reply(w, http.StatusOK, a.resource(v))
}

// act follows Longhorn's VolumeManager, which changes the custom resources.
func (a *longhornAPI) act(v *volume, action string, input actionInput) (argument string, err error) {
	l := a.lab
	patch := func(field, value string) error {
		_, err := l.Longhorn.Volumes(LonghornNamespace).Patch(l.t.Context(), v.Name, types.MergePatchType,
			fmt.Appendf(nil, `{"spec": {%q: %s}}`, field, value), metav1.PatchOptions{})
		return err
	}
	switch action {
	case ActionUpdateReplicaCount:
		argument = fmt.Sprint(input.ReplicaCount)
		refusal := refuseReplicaCount(input.ReplicaCount, v.StrictLocal)
		switch {
		case v.attached == "":
			return argument, errors.New("invalid volume state to update replica count")
		case v.migrating != "":
			return argument, errors.New("migration in process, cannot update replica count")
		case refusal != "":
			return argument, errors.New(refusal)
		}
		return argument, patch("numberOfReplicas", argument)
	case ActionOfflineReplicaRebuilding:
		return input.OfflineRebuilding, patch("offlineRebuilding", fmt.Sprintf("%q", input.OfflineRebuilding))
	case ActionReplicaRemove:
		if refusal := l.storage.refuseReplicaDeletion(input.Name); refusal != "" {
			return input.Name, errors.New(refusal)
		}
		return input.Name, l.Longhorn.Replicas(LonghornNamespace).Delete(l.t.Context(), input.Name, metav1.DeleteOptions{})
	default:
		return "", fmt.Errorf("the lab does not model the action %q", action)
	}
}

// resource follows toVolumeResource, whose actions depend on the volume's state.
func (a *longhornAPI) resource(v *volume) rancher.Volume {
	state, robustness := v.state()
	self := a.url + "/volumes/" + v.Name
	resource := rancher.Volume{
		Resource: rancher.Resource{Id: v.Name, Type: rancher.VOLUME_TYPE, Links: map[string]string{"self": self}, Actions: map[string]string{}},
		Name:     v.Name, State: string(state), Robustness: string(robustness), NumberOfReplicas: int64(v.wanted), OfflineRebuilding: string(v.offline),
		DataLocality: string(choose(v.StrictLocal, longhorn.DataLocalityStrictLocal, longhorn.DataLocalityDisabled)),
	}
	for _, action := range []string{ActionOfflineReplicaRebuilding, ActionReplicaRemove, ActionUpdateReplicaCount} {
		if robustness != longhorn.VolumeRobustnessFaulted && (action != ActionUpdateReplicaCount || v.attached != "") {
			resource.Actions[action] = self + "?action=" + action
		}
	}
	for _, c := range v.copies {
		running := v.engineShows() && !c.shownFailed()
		resource.Replicas = append(resource.Replicas, rancher.Replica{Name: c.name, HostId: c.node, Running: running,
			Mode: choose(running, string(c.mode()), ""), FailedAt: choose(c.shownFailed(), timestamp(c.failedAt), "")})
	}
	return resource
}
