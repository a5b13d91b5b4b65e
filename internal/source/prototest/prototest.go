// Package prototest generates Go code from a .proto file. Only tests import it,
// so it needs no protoc, and keeps the compiler out of the product.
package prototest

import (
	"os"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/stretchr/testify/require"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

// RequireCurrent fails the test if the code beside protoFile is stale. With update, it writes that code first.
func RequireCurrent(t *testing.T, protoFile string, update bool) {
	t.Helper()
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{}, SourceInfoMode: protocompile.SourceInfoStandard}
	files, err := compiler.Compile(t.Context(), protoFile)
	require.NoError(t, err)
	plugin, err := protogen.Options{}.New(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{protoFile},
		ProtoFile:      []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(files[0])},
	})
	require.NoError(t, err)
	want, err := gengo.GenerateFile(plugin, plugin.Files[0]).Content()
	require.NoError(t, err)

	goFile := strings.TrimSuffix(protoFile, ".proto") + ".pb.go"
	if update {
		require.NoError(t, os.WriteFile(goFile, want, 0o644))
	}
	got, err := os.ReadFile(goFile)
	require.NoError(t, err)
	require.Equal(t, string(want), string(got), "%s is stale: run go generate ./...", goFile)
}
