package cli

import (
	"fmt"
	"runtime"

	"github.com/zedkube/zedkube/internal/cli/render"
)

type buildInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Version prints that version, with the Go release and the platform of this build.
func (a *App) Version(version string) error {
	info := buildInfo{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	return printResult(a, info, func(_ render.Screen, info buildInfo) string {
		return fmt.Sprintf("zedkube %s (%s, %s)\n", info.Version, info.Go, info.Platform)
	})
}
