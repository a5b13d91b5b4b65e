// Package kubetest points a test at an API server of its own.
package kubetest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Kubeconfig returns the text of a kubeconfig for the server at that URL, without credentials.
func Kubeconfig(url string) string {
	return fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", url)
}

// WriteKubeconfig saves that text in a folder that lasts as long as the test, and returns the file's path.
func WriteKubeconfig(t *testing.T, url string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte(Kubeconfig(url)), 0o600))
	return path
}
