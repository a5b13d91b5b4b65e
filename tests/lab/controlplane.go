package lab

import (
	"cmp"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	longhornclient "github.com/longhorn/longhorn-manager/k8s/pkg/client/clientset/versioned/typed/longhorn/v1beta2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	kubevirtclient "kubevirt.io/client-go/kubevirt/typed/core/v1"

	"github.com/zedkube/zedkube/tests/lab/internal/proc"
	"github.com/zedkube/zedkube/tests/lab/internal/programs"
)

const (
	adminUser = "lab"

	// A reboot is shorter than this, so the Node stays Ready with the old boot ID
	// throughout, as it does after a fast real one.
	nodeGracePeriod = 30 * time.Second

	workloadControllers = "deployment,replicaset,statefulset,daemonset,disruption,nodelifecycle"
)

// planeSettings are what differs between a control plane for modelled kubelets and one for real ones.
type planeSettings struct {
	apiIP        net.IP
	apiPort      int // 0 for any free one
	apiFlags     []string
	managerFlags []string
}

func forModelledKubelets() planeSettings {
	return planeSettings{
		apiIP:    randomLoopback(),
		apiFlags: []string{"--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection"},
		managerFlags: []string{"--node-monitor-period=1s", "--node-monitor-grace-period=" + nodeGracePeriod.String(),
			"--controllers=" + workloadControllers},
	}
}

// startControlPlane runs etcd, kube-apiserver, the scheduler and the controller manager.
func (l *Lab) startControlPlane(settings planeSettings) {
	l.managerFlags = settings.managerFlags
	ip := settings.apiIP
	ports := l.freePorts(ip, 3)
	apiPort := cmp.Or(settings.apiPort, ports[2])
	etcdURL := fmt.Sprintf("http://%s:%d", ip, ports[0])
	peerURL := fmt.Sprintf("http://%s:%d", ip, ports[1])
	etcd := l.daemon(programs.Etcd, "--data-dir="+filepath.Join(l.Dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL, "--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
		"--heartbeat-interval=50", "--election-timeout=250")

	cert, key := l.selfSigned(ip)
	certFile := l.write("api.crt", string(cert))
	keyFile := l.write("api.key", string(key))
	l.REST = &rest.Config{Host: fmt.Sprintf("https://%s:%d", ip, apiPort), BearerToken: rand.Text(), QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: cert}, WarningHandler: rest.NoWarnings{}}
	server := l.daemon(programs.APIServer, append(settings.apiFlags, "--etcd-servers="+etcdURL, "--bind-address="+ip.String(), "--advertise-address="+ip.String(),
		"--secure-port="+strconv.Itoa(apiPort), "--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile,
		"--token-auth-file="+l.write("tokens.csv", l.tokenFile()), "--authorization-mode=RBAC", "--allow-privileged",
		"--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile, "--service-account-issuer=lab",
		"--service-cluster-ip-range=10.0.0.0/24", "--enable-priority-and-fairness="+strconv.FormatBool(l.site.FairQueueing))...)
	l.connect()
	l.Await("the API server is ready", func() bool {
		if etcd.Exited() || server.Exited() {
			l.t.Fatalf("lab: etcd or the API server has exited")
		}
		return l.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(l.t.Context()).Error() == nil
	})

	l.write("admin.kubeconfig", l.kubeconfig(l.REST.Host, cert, l.REST.BearerToken))
	l.startControllers()
	l.t.Cleanup(func() {
		defer l.lock()()
		l.stopControllers()
	})
	l.createNamespace(Namespace)
}

// startControllers runs the scheduler and the controller manager.
func (l *Lab) startControllers() {
	common := []string{"--kubeconfig=" + filepath.Join(l.Dir, "admin.kubeconfig"),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500"}
	l.startController(programs.Scheduler, common)
	l.startController(programs.ControllerManager, append(common, l.managerFlags...))
}

func (l *Lab) startController(name string, args []string) {
	process, err := l.spawnProgram(name, args)
	if l.failed(err) {
		return
	}
	l.controllers = append(l.controllers, process)
}

// stopControllers ends them, as the loss of their leader election does in a real cluster.
func (l *Lab) stopControllers() {
	for _, process := range l.controllers {
		process.Kill()
	}
	l.controllers = nil
}

func (l *Lab) connect() {
	var err error
	l.Kube, err = kubernetes.NewForConfig(l.REST)
	l.must(err)
	l.KubeVirt, err = kubevirtclient.NewForConfig(l.REST)
	l.must(err)
	l.Longhorn, err = longhornclient.NewForConfig(l.REST)
	l.must(err)
}

// daemon runs a program of the control plane until the lab ends.
func (l *Lab) daemon(name string, args ...string) *proc.Process {
	process, err := l.spawnProgram(name, args)
	l.must(err)
	l.t.Cleanup(process.Kill)
	return process
}

func (l *Lab) spawnProgram(name string, args []string) (*proc.Process, error) {
	cmd := exec.Command(l.programs[name], args...)
	// Collecting less often makes the start cheaper; the limit keeps a large site in bounds.
	cmd.Env = append(os.Environ(), "GOGC=300", "GOMEMLIMIT=3GiB")
	return spawn(cmd, filepath.Join(l.Dir, name+".log"))
}

// randomLoopback returns an address for one server alone, so that no other takes a port before it does.
func randomLoopback() net.IP {
	return net.IPv4(127, byte(1+mathrand.N(250)), byte(mathrand.N(250)), byte(1+mathrand.N(250)))
}

func (l *Lab) freePorts(ip net.IP, count int) (ports []int) {
	var listeners []*net.TCPListener
	for range count {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
		l.must(err)
		listeners = append(listeners, listener)
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	for _, listener := range listeners {
		l.must(listener.Close())
	}
	return ports
}

func (l *Lab) createNamespace(name string) {
	_, err := l.Kube.CoreV1().Namespaces().Create(l.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	l.failed(err)
}
