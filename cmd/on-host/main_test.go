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

func TestTheProgramRunsInTheOtherNamespace(t *testing.T) {
	if namespace := os.Getenv("TEST_NAMESPACE"); namespace != "" {
		t.Fatal(execIn(namespace, []string{"readlink", "/proc/self/ns/mnt"}))
	}
	standIn := exec.Command("sleep", "600") // for the host's PID 1
	standIn.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}
	if err := standIn.Start(); err != nil {
		t.Skipf("making a mount namespace needs CAP_SYS_ADMIN: %v", err)
	}
	defer func() { _, _ = standIn.Process.Kill(), standIn.Wait() }()
	namespace := fmt.Sprintf("/proc/%d/ns/mnt", standIn.Process.Pid)
	want, err := os.Readlink(namespace)
	require.NoError(t, err)

	onHost := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	onHost.Env = append(os.Environ(), "TEST_NAMESPACE="+namespace)
	out, err := onHost.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Equal(t, want+"\n", string(out))
}

func TestNothingRunsOutsideTheNamespace(t *testing.T) {
	assert.ErrorContains(t, execIn(t.TempDir()+"/none", []string{"false"}), "needs a privileged pod with hostPID")
}
