package main

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheProgramRunsInTheOtherNamespaces(t *testing.T) {
	if namespace := os.Getenv("TEST_NAMESPACE"); namespace != "" {
		t.Fatal(execIn(namespace, []string{"readlink", "/proc/self/ns/mnt", "/proc/self/ns/net", "/proc/self/ns/uts"}))
	}
	standIn := exec.Command("sleep", "600") // for the host's PID 1
	standIn.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS}
	if err := standIn.Start(); err != nil {
		t.Skipf("making namespaces needs CAP_SYS_ADMIN: %v", err)
	}
	defer func() { _, _ = standIn.Process.Kill(), standIn.Wait() }()
	namespace := fmt.Sprintf("/proc/%d/ns", standIn.Process.Pid)
	var want string
	for _, kind := range []string{"mnt", "net", "uts"} {
		id, err := os.Readlink(namespace + "/" + kind)
		require.NoError(t, err)
		want += id + "\n"
	}

	onHost := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	onHost.Env = append(os.Environ(), "TEST_NAMESPACE="+namespace)
	out, err := onHost.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Equal(t, want, string(out))
}

func TestNothingRunsOutsideTheNamespace(t *testing.T) {
	assert.ErrorContains(t, execIn(t.TempDir()+"/none", []string{"false"}), "needs a privileged pod with hostPID")
}
