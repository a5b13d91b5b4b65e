package apipb

import (
	"flag"
	"testing"

	"github.com/zedkube/zedkube/internal/source/prototest"
)

var update = flag.Bool("update", false, "write api.pb.go anew")

// TestGeneratedCodeIsCurrent is also the generator.
func TestGeneratedCodeIsCurrent(t *testing.T) {
	prototest.RequireCurrent(t, "api.proto", *update)
}
