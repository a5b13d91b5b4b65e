//go:build nodes

// Package nodes tests zedkube on real nodes. Run it with make test-nodes.
package nodes

import (
	"os"
	"testing"

	"github.com/zedkube/zedkube/tests/lab/guest"
)

func TestMain(m *testing.M) { os.Exit(guest.Main(m)) }
