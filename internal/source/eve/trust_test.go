package eve

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/host/trust/trusttest"
	"github.com/zedkube/zedkube/internal/model"
)

func requireRefusal(t *testing.T, list model.RequestList, cause string) {
	t.Helper()
	assert.Empty(t, list.Requests)
	require.Len(t, list.Problems, 1)
	assert.Empty(t, list.Problems[0].Source, "or a recorded request would stand")
	assert.Contains(t, list.Problems[0].Message, cause)
	assert.Contains(t, list.Problems[0].Remedy, "trustedUsers")
}

func TestAStrangersRequestCountsOnlyIfTheKeyNamesThem(t *testing.T) {
	for _, owned := range []string{"zedagent", "zedagent/NodeDrainRequest", "zedagent/NodeDrainRequest/global.json"} {
		root := t.TempDir()
		write(t, requestFile(root, "zedagent"), rebootRequest)
		next := watch(t, root, WatchRequests)
		require.Equal(t, rebootFeed(), next())
		trusttest.Give(t, filepath.Join(root, owned))
		requireRefusal(t, next(), owned+" belongs to the user 4242")
		assert.Equal(t, rebootFeed(), watchAs(t, trust.Users{"4242"}, root, WatchRequests)())
	}
}

func TestARequestInAnOpenFolderIsRefused(t *testing.T) {
	for _, mode := range []os.FileMode{0o777, 0o777 | os.ModeSticky} {
		root := t.TempDir()
		write(t, requestFile(root, "lock"), rebootRequest)
		require.NoError(t, os.Chmod(filepath.Dir(requestFile(root, "lock")), mode))
		requireRefusal(t, watch(t, root, WatchRequests)(), "writable by every user")
	}
}

// The socket's file is root's, so only the kernel's word on its listener tells.
func TestAStrangersSocketIsRefused(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root) // for a short address
	require.NoError(t, os.Mkdir("zedagent", 0o700))
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: "zedagent/NodeDrainRequest.sock"})
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	file, err := listener.File()
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	trusttest.As(t, func() error { return syscall.Listen(int(file.Fd()), 16) })
	requireRefusal(t, answered(watch(t, root, WatchRequests)), "it comes from the user 4242")
}

func TestStrangersUseUpNoRequestersPlace(t *testing.T) {
	root := t.TempDir()
	for i := range maxRequesters + 1 {
		write(t, requestFile(root, fmt.Sprint("a", i)), rebootRequest)
		trusttest.Give(t, filepath.Join(root, fmt.Sprint("a", i)))
	}
	write(t, requestFile(root, "zedagent"), rebootRequest)
	list := watch(t, root, WatchRequests)()
	assert.Equal(t, rebootFeed().Requests, list.Requests)
	assert.Len(t, list.Problems, maxRequesters)
}

func TestAStrangersConfigItemsAreRefused(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "zedagent/ConfigItemValueMap/global.json")
	write(t, path, itemMap(24, 1))
	next := watch(t, root, WatchSettings)
	require.NotZero(t, next().Items)
	trusttest.Give(t, path)
	settings := next()
	assert.Zero(t, settings.Items)
	assert.Equal(t, path, settings.Refused.Where)
}

func TestAStrangersOverrideIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "force.json")
	next := watch(t, path, watchForced)
	require.Zero(t, next())
	require.NoError(t, os.WriteFile(path+"~", []byte(`{"Status":9,"RequestedBy":2}`), 0o600))
	trusttest.Give(t, path+"~")
	require.NoError(t, os.Rename(path+"~", path))
	assert.Equal(t, forced{cause: "is refused, since " + path + " belongs to the user 4242"}, next())
}
