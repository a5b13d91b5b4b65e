package eve

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type forced struct {
	status *ds.NodeDrainStatus
	cause  string
}

func watchForced(ctx context.Context, users trust.Users, path string, report func(forced)) error {
	return WatchOverride(ctx, users, path, func(status *ds.NodeDrainStatus, p *model.Problem) {
		if p == nil {
			p = &model.Problem{}
		}
		report(forced{status, p.Message})
	})
}

func TestOverride(t *testing.T) {
	path := filepath.Join(t.TempDir(), "force-NodeDrainStatus-global.json")
	write(t, path, `{"Status":9,"RequestedBy":2}`)
	next := watch(t, path, watchForced)
	require.Zero(t, next(), "a file from before the start does not count")
	assert.NoFileExists(t, path)

	retrying := &ds.NodeDrainStatus{Status: 7, RequestedBy: 2}
	write(t, path, `{"Status":7,"RequestedBy":2}`)
	require.Equal(t, forced{status: retrying}, next())
	write(t, path, `{"State":9}`)
	require.Equal(t, forced{retrying, `it needs a "Status" from 1 to 9`}, next())
	require.NoError(t, os.Remove(path))
	require.Zero(t, next())

	for range 2 { // the second also shows that no nil came between
		write(t, path, `{"Status":9,"RequestedBy":3}`)
		require.Equal(t, forced{status: &ds.NodeDrainStatus{Status: 9, RequestedBy: 3}}, next())
		require.Eventually(t, func() bool {
			_, err := os.Lstat(path)
			return os.IsNotExist(err)
		}, time.Minute, 5*time.Millisecond)
		time.Sleep(100 * time.Millisecond) // let the watcher see the deletion alone
	}
}

func TestAnOverrideThatCannotBeDeletedIsIgnored(t *testing.T) {
	got := watch(t, t.TempDir(), watchForced)()
	assert.Nil(t, got.status)
	assert.Contains(t, got.cause, "cannot be deleted")
}
