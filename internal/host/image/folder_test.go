package image

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFinishedImageNeedsNoServer(t *testing.T) {
	f := newFixture(t)
	server := f.serve(file(0))
	path := f.succeeds()
	server.Close()
	f.progress = nil
	assert.Equal(t, path, f.succeeds())
}

func TestADamagedImageIsDownloadedAgain(t *testing.T) {
	f := newFixture(t)
	f.serve(file(0))
	path := f.succeeds()
	require.NoError(t, os.WriteFile(path, content(1), 0o600))
	f.succeeds()
	assert.Len(t, f.requests(), 2)
}

func TestOldImagesAreRemoved(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, Prune(t.Context(), f.stateDir))
	assert.NoDirExists(t, f.stateDir)

	f.serve(file(0), file(1))
	old := f.succeeds()
	f.image.SHA256 = sumOf(content(1))
	current := f.succeeds()
	assert.NoDirExists(t, filepath.Dir(old))

	foreign := filepath.Join(f.stateDir, "images", "notes.txt")
	require.NoError(t, os.WriteFile(foreign, nil, 0o600))
	require.NoError(t, Prune(t.Context(), f.stateDir))
	assert.NoDirExists(t, filepath.Dir(current))
	assert.FileExists(t, foreign)
}

func TestAnImageThatCannotFit(t *testing.T) {
	f := newFixture(t)
	f.serve(raw(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", int64(1)<<62)))
	f.serve(file(0))
	assert.ErrorIs(t, f.failsForGood("the image needs 4294967296.0 GiB"), ErrNoSpace)
	assert.Len(t, f.requests(), 1, "another server would not help")
	assert.Empty(t, f.progress)
}

func TestTheReserveIsKept(t *testing.T) {
	for need, answer := range map[string]http.HandlerFunc{"needs 292 KiB": file(0), "is of an unknown size": unsized(0)} {
		f := newFixture(t)
		f.serve(answer)
		f.cfg.KeepFreePercent = 100
		require.NoError(t, os.WriteFile(f.partialPath(), content(0)[:1000], 0o600))
		assert.ErrorIs(t, f.failsForGood(need), ErrNoSpace)
		assert.Empty(t, f.files(), "the room is given back")
	}
}

func TestTheRoomIsCheckedAgainAsTheFileGrows(t *testing.T) {
	part, err := openPartial(t.TempDir(), 100)
	require.NoError(t, err)
	defer part.close()
	require.NoError(t, part.append(make([]byte, flushEvery-1)))
	assert.ErrorIs(t, part.append([]byte{0}), ErrNoSpace)
}

func TestAWriteThatFindsTheDiskFull(t *testing.T) {
	f := newFixture(t)
	f.serve(file(0))
	require.NoError(t, os.Symlink("/dev/full", f.partialPath()))
	assert.ErrorIs(t, f.failsForGood("no space left on device"), ErrNoSpace)
	assert.Empty(t, f.files())
	f.succeeds()
}
