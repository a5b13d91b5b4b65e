package lab

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab/internal/proc"
)

// agent is a node's zedkube process.
type agent struct {
	binary  string
	enabled bool          // it starts at each boot
	process *proc.Process // nil while it does not run
	usage   Usage         // as last read
}

// Usage is what an agent's process has consumed.
type Usage struct {
	PeakRSS int64 // bytes
	CPU     time.Duration
}

func (l *Lab) startAgents() {
	binary, err := filepath.Abs(cmp.Or(os.Getenv("ZEDKUBE"), l.projectPath("bin/zedkube")))
	l.must(err)
	if _, err := os.Stat(binary); err != nil && len(l.site.Agents) > 0 {
		l.t.Fatalf("lab: run make build, or set ZEDKUBE: %v", err)
	}
	for _, n := range l.nodes {
		n.agent.binary = binary
		n.installDeviceConfig()
		n.Reconfigure(l.site.NodeConfig[n.Name])
		l.t.Cleanup(n.KillAgent)
	}
	for _, name := range l.site.Agents {
		l.Node(name).StartAgent()
	}
	for _, name := range l.site.Agents {
		n := l.Node(name)
		l.Await(name+" has an agent that is ready for requests", func() bool { return n.EVEStatus().Status >= drainstatus.StateNotRequested })
	}
}

// StartAgent starts the agent, now and at each boot.
func (n *Node) StartAgent() {
	defer n.lab.lockAndWake()()
	n.agent.enabled = true
	if n.agent.process == nil && !n.history.Off {
		n.startAgent()
	}
}

// KillAgent ends the agent with SIGKILL. It stays down until StartAgent.
func (n *Node) KillAgent() {
	defer n.lab.lockAndWake()()
	n.agent.enabled = false
	n.stopAgent()
}

// CrashAgent kills the agent with SIGKILL, and starts it again.
func (n *Node) CrashAgent() {
	n.lab.logEvent("the agent of %s is killed", n.Name)
	n.KillAgent()
	n.StartAgent()
}

// RestartAgent is CrashAgent, and waits until the new agent takes commands.
func (n *Node) RestartAgent() {
	n.lab.t.Helper()
	n.CrashAgent()
	n.lab.Await("the agent of "+n.Name+" listens", func() bool { return n.Listens("unix", "run/zedkube/control.sock") })
}

// Listens reports whether a socket in the node's folder accepts a connection.
func (n *Node) Listens(network, name string) bool {
	conn, err := net.Dial(network, n.Path(name))
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}

// StopAgent sends SIGTERM and returns the exit code. The agent stays down until StartAgent.
func (n *Node) StopAgent() (exitCode int) {
	n.lab.mu.Lock()
	process := n.agent.process
	n.agent.enabled = false
	n.agent.process = nil
	n.lab.mu.Unlock()
	if process == nil {
		n.lab.t.Fatalf("lab: no agent runs on %s", n.Name)
	}
	defer process.Kill()
	process.Terminate()
	n.lab.Await("the agent of "+n.Name+" exits", process.Exited)
	return process.ExitCode()
}

// Log returns all that the node's agents have written.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.Path("agent.log")) // there is none before the first start
	return string(text)
}

// Usage returns the figures of the running agent, or of the last one at its end.
func (n *Node) Usage() Usage {
	defer n.lab.lock()()
	n.agent.measure()
	return n.agent.usage
}

func (n *Node) startAgent() {
	if n.lab.t.Context().Err() != nil {
		return
	}
	err := os.MkdirAll(n.Path("run"), 0o755)
	if n.lab.failed(err) {
		return
	}
	process, err := spawn(n.command("run"), n.Path("agent.log"))
	if !n.lab.failed(err) {
		n.agent.process = process
	}
}

func (n *Node) stopAgent() {
	if n.agent.process != nil {
		n.agent.measure()
		n.agent.process.Kill()
		n.agent.process = nil
	}
}

func (n *Node) watchAgent() {
	if process := n.agent.process; process != nil && process.Exited() {
		n.agent.process = nil
		n.lab.harm(AgentExited, fmt.Sprintf("%s, with code %d", n.Name, process.ExitCode()))
	}
}

// measure keeps the old figures if the process is gone.
func (a *agent) measure() {
	if a.process == nil {
		return
	}
	pid := a.process.PID()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(peak, &kib); err == nil {
		a.usage.PeakRSS = kib << 10
	}
	// This is the ID that clock_getcpuclockid(3) returns. /proc counts only in steps of 10 ms.
	var cpu unix.Timespec
	if unix.ClockGettime(int32(^pid<<3|2), &cpu) == nil {
		a.usage.CPU = time.Duration(cpu.Nano())
	}
}
