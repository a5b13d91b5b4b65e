package doctor

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/zedkube/zedkube/internal/config"
)

// install is a node and its cluster. It starts out healthy.
type install struct {
	files   map[string]string
	answers map[string]string // by the last part of the path
	running string            // the agent's configuration; empty if none runs
	denied  func(authv1.ResourceAttributes) bool

	withoutPolicy bool
}

func items(objects ...string) string { return `{"items": [` + strings.Join(objects, ",") + `]}` }

func node(name, bootID string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q}, "status": {"nodeInfo": {"bootID": %q}}}`, name, bootID)
}

// serving is the discovery of a group that has those resources.
func serving(resources ...string) string {
	return `{"kind": "APIResourceList", "apiVersion": "v1", "resources": [{"name": "` + strings.Join(resources, `"}, {"name": "`) + `"}]}`
}

func healthy() *install {
	i := &install{
		files: map[string]string{"boot_id": "b1", "act": "#!/bin/sh\ntouch \"$0.ran\"\n", "zedkube.yaml": `node: n1
runDir: run
stateDir: state
bootIDFile: boot_id
kubeconfig: kubeconfig
actions: {reboot: [$DIR/act], shutdown: [$DIR/act]}
rollouts: [{namespace: gpu, daemonSet: driver}]
storage: {longhornURL: "$URL/longhorn"}
`, "kubeconfig": `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "$URL"}}]}`},
		answers: map[string]string{
			"version": `{"gitVersion": "v1.33.1+k3s1"}`, "nodes": items(node("n1", "b1"), healthyPeer()), "longhorn": "{}",
			"persistentvolumes": items(),
			"v1alpha1":          serving("nodeoperations", "updateplans"), "nodeoperations.zedkube.io": `{"metadata": {"annotations": {"zedkube.io/schema-revision": "999"}}}`,
			"persistentvolumeclaims": items(),
			"selfsubjectreviews":     asUser(`{"username": "system:serviceaccount:kube-system:zedkube-node-n1"}`),
			"daemonsets":             items(`{"spec": {"updateStrategy": {"type": "OnDelete"}}}`),
			"kubevirts":              items(`{"status": {"observedKubeVirtVersion": "v1.9.3"}}`),
			"volumes":                items(`{"status": {"state": "attached", "kubernetesStatus": {"workloadsStatus": [{"podName": "db"}]}}}`),
		},
	}
	i.set("node-drain-policy", "block-if-contains-last-replica")
	return i
}

func (i *install) set(name, value string) {
	const setting = `{"metadata": {"name": %q, "namespace": "longhorn-system"}, "value": %q}`
	i.answers["settings"] = items(fmt.Sprintf(setting, "current-longhorn-version", "v1.13.1"), fmt.Sprintf(setting, name, value))
}

func (i *install) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	name := path.Base(r.URL.Path)
	if name == "longhorn" {
		w.Header().Set("X-API-Schemas", "http://"+r.Host+r.URL.Path)
	}
	if name == "leases" && r.URL.Query().Has("dryRun") {
		i.admitLease(w)
		return
	}
	var review authv1.SelfSubjectAccessReview
	body, _ := io.ReadAll(r.Body)
	answer, found := i.answers[name]
	switch {
	case found && name == "nodes": // a client that prefers protobuf needs the kind
		_, _ = io.WriteString(w, `{"kind": "NodeList", "apiVersion": "v1",`+answer[1:])
	case found:
		_, _ = io.WriteString(w, answer)
	case r.Method == http.MethodPost && runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &review) == nil:
		review.Status.Allowed = i.denied == nil || !i.denied(*review.Spec.ResourceAttributes)
		_ = json.NewEncoder(w).Encode(review)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// findings returns what did not pass, apart from what the test's surroundings cause.
func (i *install) findings(t *testing.T) (found []string) {
	server, dir := httptest.NewServer(i), t.TempDir()
	defer server.Close()
	fillIn := strings.NewReplacer("$DIR", dir, "$URL", server.URL)
	for name, content := range i.files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(fillIn.Replace(content)), 0o700))
	}
	t.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	options := Options{ConfigFile: filepath.Join(dir, "zedkube.yaml")}
	if i.running != "" {
		running, err := config.Parse(options.ConfigFile, []byte(fillIn.Replace(i.running)))
		require.NoError(t, err)
		options.Running = &running
	}
	report := Examine(t.Context(), options)
	for _, c := range report.Checks {
		assert.Equal(t, c.Result == Pass, c.Fix == "", c)
		if c.Result != Pass && c.Name != "agent" && !strings.Contains(c.Message, "is in memory") {
			found = append(found, fmt.Sprintf("%s %s: %s; %s", c.Result, c.Name, c.Message, c.Fix))
		}
	}
	assert.True(t, slices.ContainsFunc(report.Checks, func(c Check) bool { return c.Name == "agent" && c.Result != Pass }) || len(report.Checks) == 1)
	assert.Equal(t, !slices.ContainsFunc(found, func(f string) bool { return strings.HasPrefix(f, "fail") }), report.OK)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, len(i.files), "nothing is made, and no action is run")
	return found
}

func TestAHealthyInstallPasses(t *testing.T) {
	i := healthy()
	assert.Empty(t, i.findings(t))
	delete(i.answers, "kubevirts")
	delete(i.answers, "settings")
	assert.Empty(t, i.findings(t), "KubeVirt and Longhorn are optional")
}

func TestEachFaultIsFoundAlone(t *testing.T) {
	configure := func(line string) func(*install) { return func(i *install) { i.files["zedkube.yaml"] += line } }
	write := func(name, content string) func(*install) { return func(i *install) { i.files[name] = content } }
	answer := func(name, body string) func(*install) { return func(i *install) { i.answers[name] = body } }
	drop := func(name string) func(*install) { return func(i *install) { delete(i.answers, name) } }
	set := func(name, value string) func(*install) { return func(i *install) { i.set(name, value) } }
	deny := func(resource string) func(*install) {
		return func(i *install) { i.denied = func(a authv1.ResourceAttributes) bool { return a.Resource == resource } }
	}
	for want, spoil := range map[string]func(*install){
		"^fail configuration: .*windows":                    configure("windoes: []"),
		"^fail hooks.afterBoot: .*gone":                     configure("hooks: {afterBoot: {command: [$DIR/gone]}}"),
		"^fail hooks.afterBoot: .*space.*comma":             configure(`hooks: {afterBoot: {command: ["$DIR/act now"]}}`),
		"^fail deviceConfig: .*device.json":                 configure("deviceConfig: {file: device.json}"),
		"^warn sentinelFile: .*no folder.* as /run":         configure("sentinelFile: var/run/reboot-required"),
		"^warn NodeOperation: .*not installed.*zedkube crd": answer("v1alpha1", serving("updateplans")),
		"^warn UpdatePlan: .*not installed.*zedkube crd":    answer("v1alpha1", serving("nodeoperations")),
		"^warn NodeOperation: .*older":                      answer("nodeoperations.zedkube.io", "{}"),
		"^fail holds.prometheus: ":                          configure(`holds: {prometheus: {url: "$URL"}}`),
		"^fail stateDir: .*not a folder":                    write("state", ""),
		"^fail runDir: .*not a directory":                   write("run", ""),
		"^fail bootIDFile: ":                                write("boot_id", ""),
		"^fail API: .*kubeconfig":                           write("kubeconfig", "{"),
		"^fail API: with ":                                  drop("version"),
		`^fail node: .*no Node "n1"`:                        answer("nodes", items(healthyPeer())),
		`^fail node: .*no Node "n1".* node to n3$`:          answer("nodes", items(node("n3", "b1"))),
		`^fail node: .*"b1".*"boot-n2".* node to n2$`:       write("boot_id", "boot-n2"),
		`^fail node: .*"b1".*"b9".*just booted`:             write("boot_id", "b9"),
		`^fail node: .*n1 has the boot ID ""`:               answer("nodes", items(node("n1", ""))),
		"^fail storage.longhornURL: .*404":                  drop("longhorn"),
		"^fail Longhorn: ":                                  drop("volumes"),
		"^fail Kubernetes: .*too old":                       answer("version", `{"gitVersion": "v1.27.16"}`),
		"^fail rollout gpu/driver: .*no such":               answer("daemonsets", items()),
		"^fail rollout .*-n gpu patch daemonset":            answer("daemonsets", items("{}")),
		"^warn KubeVirt: .*newer":                           answer("kubevirts", items(`{"status": {"observedKubeVirtVersion": "v1.10.0"}}`)),
		"^warn KubeVirt: .*not understood":                  answer("kubevirts", items("{}")),
		"^warn Longhorn volume v: .*by hand":                answer("volumes", items(`{"metadata": {"name": "v"}, "status": {"state": "attached"}}`)),
		"^fail Longhorn: .*too old":                         set("current-longhorn-version", "v1.4.4"),
		"^fail Longhorn: .*last failed":                     set("current-longhorn-version", "v1.6.0"),
		"^warn .*-n longhorn-system .*drain-policy":         set("node-drain-policy", "block-for-eviction"),
		"^fail .*no replica is rebuilt":                     set("concurrent-replica-rebuild-per-node-limit", "0"),
		"^warn .*about to go down":                          set("disable-scheduling-on-cordoned-node", "false"),
		"^warn .*rebuildStartTimeout to 32m":                set("replica-replenishment-wait-interval", "1800"),
		"^fail .*not list, watch volumes.lon":               deny("volumes"),
		"^fail .*not list, watch backups":                   deny("backups"),
		"^fail .*parallelMigrationsPerCluster is 0": answer("kubevirts", items(
			`{"spec": {"configuration": {"migrations": {"parallelMigrationsPerCluster": 0}}}, "status": {"observedKubeVirtVersion": "v1.1.0"}}`)),
	} {
		i := healthy()
		spoil(i)
		if found := i.findings(t); assert.Len(t, found, 1, want) {
			assert.Regexp(t, want, found[0])
		}
	}
}

func TestAKubeconfigThatOnlyThisShellKnowsIsReported(t *testing.T) {
	i := healthy()
	i.files["zedkube.yaml"] = strings.Replace(i.files["zedkube.yaml"], "kubeconfig: kubeconfig\n", "", 1)
	found := i.findings(t)
	require.Len(t, found, 1)
	assert.Regexp(t, "^warn kubeconfig: .*would not find; set the key", found[0])
}

func TestAClusterWithoutTheGroupLacksBothCRDs(t *testing.T) {
	i := healthy()
	delete(i.answers, "v1alpha1")
	assert.Regexp(t, "^warn NodeOperation: .*not installed.*\nwarn UpdatePlan: .*not installed.*$", strings.Join(i.findings(t), "\n"))
}
