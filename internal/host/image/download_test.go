package image

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
)

func TestDownload(t *testing.T) {
	f := newFixture(t)
	f.serve(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/os/v2.raucb?t=SECRET", r.RequestURI)
		w.Header().Set("Content-Encoding", "gzip") // as some servers label a .gz file, which must stay packed
		unsized(0)(w, r)
	})
	path := f.succeeds()
	assert.Equal(t, filepath.Join(f.stateDir, "images", f.image.SHA256, "v2.raucb"), path)
	assert.Equal(t, Progress{}, f.progress[0], "the size is not known")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode())
}

func TestFileNames(t *testing.T) {
	for written, want := range map[string]string{
		"os_2.1+b.raw.xz": "os_2.1+b.raw.xz", "my%20os.raucb": "image.raucb", "-rf.deb": "image.deb",
		".partial": "image.partial", "a.$(id)": "image", "%2e": "image.",
	} {
		f := newFixture(t)
		f.image.URLs = []string{f.serve(file(0)).URL + "/os/" + written}
		assert.Equal(t, want, filepath.Base(f.succeeds()))
	}
}

func TestCutsAreResumed(t *testing.T) {
	f := newFixture(t)
	f.serve(cutAfter(120_000, file(0)))
	f.succeeds()
	assert.Equal(t, []string{"", "bytes=120000-", "bytes=240000-"}, f.requests())
	assert.Contains(t, f.progress, Progress{Bytes: 120_000, Total: size})
}

func TestAnOutageIsResumedByTheNextFetch(t *testing.T) {
	f := newFixture(t)
	f.serve(cutAfter(1000, file(0)), status(http.StatusServiceUnavailable), file(0))
	f.failsForNow("/os/v2.raucb: the server answered 503 Service Unavailable")
	f.succeeds()
	assert.Equal(t, []string{"", "bytes=1000-", "bytes=1000-"}, f.requests())
}

func TestAStoppedFetchIsResumed(t *testing.T) {
	f := newFixture(t)
	f.serve(thenSilent(cutAfter(1000, file(0))), file(0))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		_, err := Fetch(ctx, f.cfg, f.stateDir, f.image, func(Progress) {})
		stopped <- err
	}()
	require.Eventually(t, func() bool { return f.files()[".partial"] == 1000 }, time.Minute, time.Millisecond)

	brief, cancel := context.WithTimeout(ctx, 2*lockInterval)
	defer cancel()
	require.ErrorIs(t, Prune(brief, f.stateDir), context.DeadlineExceeded, "it waits for the Fetch")

	stop()
	err := <-stopped
	require.ErrorIs(t, err, context.Canceled)
	assert.True(t, Retryable(err))
	f.succeeds()
	assert.Equal(t, []string{"", "bytes=1000-"}, f.requests())
}

func TestWhatAPowerCutLeaves(t *testing.T) {
	for name, c := range map[string]struct {
		partial  []byte
		requests []string
	}{
		"all but the name": {content(0), []string{"bytes=300000-"}},
		"zeros":            {make([]byte, 4096), []string{"bytes=4096-", ""}},
		"too much":         {append(content(0), 0), []string{"bytes=300001-", ""}},
	} {
		f := newFixture(t)
		f.serve(file(0))
		require.NoError(t, os.WriteFile(f.partialPath(), c.partial, 0o600))
		f.succeeds()
		assert.Equal(t, c.requests, f.requests(), name)
	}
}

func TestAServerThatIgnoresRange(t *testing.T) {
	f := newFixture(t)
	alwaysCut := cutAfter(1000, ignoringRange(file(0)))
	f.serve(alwaysCut, alwaysCut, ignoringRange(file(0)))
	f.failsForNow("the connection ended before the file did")
	f.succeeds()
	assert.Len(t, f.requests(), 3)
}

func TestAServerThatSendsOtherRanges(t *testing.T) {
	sending := func(ranges string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Range", ranges)
			file(0)(w, r)
		}
	}
	f := newFixture(t)
	f.serve(sending("bytes=0-999"), sending("bytes=1000-1999"), sending("bytes=5-"), file(0))
	f.failsForNow("another part of the file")
	f.succeeds()
	assert.Equal(t, []string{"", "bytes=1000-", "bytes=2000-", ""}, f.requests())
}

func TestACutThatLooksLikeTheEnd(t *testing.T) {
	f := newFixture(t)
	f.serve(raw("HTTP/1.0 200 OK\r\n\r\n"+string(content(0)[:1000])), file(0))
	f.succeeds()
}

func TestTheFileIsCorrectedDuringTheDownload(t *testing.T) {
	f := newFixture(t)
	f.serve(cutAfter(1000, file(1)), file(0))
	f.succeeds()
	assert.Equal(t, []string{"", "bytes=1000-", ""}, f.requests())
}

func TestAWrongSum(t *testing.T) {
	f := newFixture(t)
	f.serve(file(1), file(0))
	err := f.failsForGood(fmt.Sprintf("the file, of 292 KiB, has %s, and the order names %s", sumOf(content(1)), f.image.SHA256))
	assert.ErrorIs(t, err, ErrWrongSum)
	assert.Empty(t, f.files())
	assert.Len(t, f.requests(), 1)
	f.succeeds() // ordered again, once the server is corrected
}

func TestOutagesDoNotHideAWrongSum(t *testing.T) {
	f := newFixture(t)
	start, outage := cutAfter(1000, file(1)), status(http.StatusBadGateway)
	f.serve(start, outage, file(1), start, outage, file(1), start, outage)
	f.failsForNow("502")
	f.failsForNow("502")
	assert.ErrorIs(t, f.failsForGood("the order names"), ErrWrongSum)
}

func TestTheNextURLGoesOn(t *testing.T) {
	f := newFixture(t)
	f.serve(file(0)).Close()
	f.serve(cutAfter(1000, file(0)), status(http.StatusNotFound))
	f.serve(file(0))
	f.succeeds()
	assert.Equal(t, []string{"", "bytes=1000-", "bytes=1000-"}, f.requests())
}

func TestAWrongMirrorIsNotDownloadedAtEachRetry(t *testing.T) {
	f := newFixture(t)
	f.serve(file(1))
	f.serve(status(http.StatusBadGateway), status(http.StatusBadGateway), file(0))
	f.failsForNow("the order names")
	f.failsForNow("wrong SHA-256 sum, at an earlier try; http://")
	f.succeeds()
	assert.Len(t, f.requests(), 4)
}

func TestStalls(t *testing.T) {
	f := newFixture(t)
	f.cfg.StallTimeout = config.Duration(50 * time.Millisecond)
	f.serve(silent)
	f.failsForNow("the server has sent nothing for 50ms")

	f = newFixture(t)
	f.cfg.StallTimeout = config.Duration(50 * time.Millisecond)
	f.serve(thenSilent(cutAfter(0, file(0))))
	f.failsForNow("the server has sent nothing for 50ms")
}

func TestTheRateLimitHoldsADownloadBack(t *testing.T) {
	const limit = 1_000_000
	f := newFixture(t)
	f.cfg.RateLimit = limit
	f.serve(file(0))
	start := time.Now()
	f.succeeds()
	assert.GreaterOrEqual(t, time.Since(start), (size-bufferSize)*time.Second/limit)
}

func TestALowRateShowsProgressAndIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		part, err := openPartial(t.TempDir(), 0)
		require.NoError(t, err)
		defer part.close()
		var reported []int64
		slow := transfer{
			downloader: &downloader{
				part: part, limiter: newLimiter(1000), stallTimeout: time.Millisecond,
				report: func(p Progress) { reported = append(reported, p.Bytes) },
			},
			watchdog: time.AfterFunc(time.Hour, func() { t.Error("the wait for the rate limit has counted as a stall") }),
		}
		start := time.Now()
		require.NoError(t, slow.receive(t.Context(), bytes.NewReader(make([]byte, 5000))))
		assert.Equal(t, 4*time.Second, time.Since(start))
		assert.Equal(t, []int64{0, 2000, 3000, 4000, 5000}, reported)
	})
}

func TestMaxBytes(t *testing.T) {
	for _, answer := range []http.HandlerFunc{file(0), unsized(0)} {
		f := newFixture(t)
		f.serve(answer)
		f.image.MaxBytes = 100_000
		_ = f.failsForGood("larger than the 100000 bytes")
		assert.LessOrEqual(t, f.files()[".partial"], f.image.MaxBytes)
		f.image.MaxBytes = size
		f.succeeds()
	}
}

// Whatever a server does for a while, retries end with the right file or with a wrong sum.
func TestRandomFaults(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var answers []http.HandlerFunc
		wrongAnswers := 0
		for range 6 {
			n := random.IntN(size)
			kind := random.IntN(5)
			if kind == 0 {
				wrongAnswers++
			}
			answers = append(answers, []http.HandlerFunc{
				cutAfter(n, file(1)), cutAfter(n, file(0)), cutAfter(n, ignoringRange(file(0))), status(http.StatusBadGateway), raw(""),
			}[kind])
		}
		f := newFixture(t)
		f.serve(append(answers, file(0))...)
		_, err := f.fetch()
		for tries := 0; Retryable(err); tries++ {
			require.Less(t, tries, len(answers), "seed %d: %v", seed, err)
			_, err = f.fetch()
		}
		if err != nil {
			require.ErrorIs(t, err, ErrWrongSum, "seed %d", seed)
			require.GreaterOrEqual(t, wrongAnswers, maxStrikes, "seed %d", seed)
			continue
		}
		f.succeeds()
	}
}
