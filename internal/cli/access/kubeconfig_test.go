package access

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAnEarlierKubeconfigOfTheAgentsIsReplaced(t *testing.T) {
	ours, err := Token{bearer: "t"}.Kubeconfig("https://site.invalid")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	assert.NoError(t, CheckReplaceable(path))
	assert.Error(t, CheckReplaceable(filepath.Dir(path)))
	for text, replaceable := range map[string]bool{
		string(ours): true,
		"":           true,
		"users: [{name: default, user: {token: t}}]":                  false,
		"users: [{name: zedkube, user: {}}, {name: admin, user: {}}]": false,
		"some notes": false,
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		assert.Equal(t, replaceable, CheckReplaceable(path) == nil, text)
	}
}

func TestAddresses(t *testing.T) {
	for _, bad := range []string{"", "10.0.0.10:6443", "http://10.0.0.10", "https://", "https://:6443", "https://me:secret@site"} {
		assert.Error(t, CheckServer(bad), bad)
	}
	for server, loopback := range map[string]bool{
		"https://127.0.0.1:6443": true, "https://[::1]:6443": true, "https://LocalHost": true, "https://0.0.0.0:6443": true,
		"https://10.0.0.10:6443": false, "https://api.site7": false,
	} {
		assert.NoError(t, CheckServer(server))
		assert.Equal(t, loopback, IsLoopback(server), server)
	}
}

func TestATrialTellsARefusalFromSilence(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer server.Close()
	token := Token{bearer: "t", ca: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}

	err := token.Try(t.Context(), server.URL)
	require.Error(t, err)
	assert.NotErrorIs(t, err, ErrNoAnswer)

	err = Token{bearer: "t"}.Try(t.Context(), server.URL)
	assert.ErrorContains(t, err, "certificate names")
	assert.NotErrorIs(t, err, ErrNoAnswer)

	server.Close()
	assert.ErrorIs(t, token.Try(t.Context(), server.URL), ErrNoAnswer)
}
