package evepb

import (
	"flag"
	"os"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/stretchr/testify/require"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

var update = flag.Bool("update", false, "write config.pb.go anew")

// TestGeneratedCodeIsCurrent is also the generator. As a test it needs no
// protoc, and keeps the compiler out of the product.
func TestGeneratedCodeIsCurrent(t *testing.T) {
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{}, SourceInfoMode: protocompile.SourceInfoStandard}
	files, err := compiler.Compile(t.Context(), "config.proto")
	require.NoError(t, err)
	plugin, err := protogen.Options{}.New(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{"config.proto"},
		ProtoFile:      []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(files[0])},
	})
	require.NoError(t, err)
	want, err := gengo.GenerateFile(plugin, plugin.Files[0]).Content()
	require.NoError(t, err)

	if *update {
		require.NoError(t, os.WriteFile("config.pb.go", want, 0o644))
	}
	got, err := os.ReadFile("config.pb.go")
	require.NoError(t, err)
	require.Equal(t, string(want), string(got), "config.pb.go is stale: run go generate ./...")
}
