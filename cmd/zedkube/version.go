package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli/render"
)

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersion(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  zedkube version --output json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(cmd, o, build{release(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}, func(_ render.Screen, b build) string {
				return fmt.Sprintf("zedkube %s (%s, %s)\n", b.Version, b.Go, b.Platform)
			})
		},
	}
	o.addOutput(cmd)
	return cmd
}

// release falls back on the module's version, which go install records.
func release() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version, "unknown")
	}
	return cmp.Or(version, "unknown")
}
