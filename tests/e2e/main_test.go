// Package e2e runs the zedkube binary in the lab. The rules are tested in
// internal/plan; these tests show that each is wired to the cluster and the host.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"

	"github.com/zedkube/zedkube/tests/lab"
)

// TestMain runs two labs for each core, because a lab mostly waits. The -parallel flag overrides it.
func TestMain(m *testing.M) {
	const most = 8 // bounds the memory that the control planes take
	if err := flag.Set("test.parallel", strconv.Itoa(min(2*runtime.GOMAXPROCS(0), most))); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// start runs the test beside the others, on a site of its own.
func start(t *testing.T, site lab.Site) *lab.Lab {
	t.Helper()
	t.Parallel()
	return lab.Start(t, site)
}
