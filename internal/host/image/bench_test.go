package image

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkDownload2GiB fails if a download over TLS raises the peak resident memory by
// 10 MiB. It holds the garbage to that bound too, since a process with a larger heap,
// such as the agent, would collect it later. The server's memory counts as well.
func BenchmarkDownload2GiB(b *testing.B) {
	const imageSize, bound = int64(2 << 30), 10 << 20
	block := content(0)[:256<<10]
	write := func(w io.Writer) {
		for range imageSize / int64(len(block)) {
			_, _ = w.Write(block)
		}
	}
	f := newFixture(b)
	hash := sha256.New()
	write(hash)
	f.image.SHA256 = fmt.Sprintf("%x", hash.Sum(nil))
	f.cfg.CAFile = f.serveTLS(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.FormatInt(imageSize, 10))
		write(w)
	})

	debug.FreeOSMemory()
	require.NoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // resets the peak
	peakBefore := peakResident(b)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b.SetBytes(imageSize)
	for b.Loop() {
		_, err := f.fetch()
		require.NoError(b, err)
		require.NoError(b, Prune(b.Context(), f.stateDir))
	}
	runtime.ReadMemStats(&after)
	rise := peakResident(b) - peakBefore
	allocated := int(after.TotalAlloc-before.TotalAlloc) / b.N
	b.ReportMetric(float64(rise)/(1<<20), "peak-rise-MiB")
	b.ReportMetric(float64(allocated)/(1<<20), "allocated-MiB")
	require.Less(b, rise, bound)
	require.Less(b, allocated, bound)
}

// peakResident returns the most bytes that this process has had in memory.
func peakResident(b *testing.B) int {
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(rest, &kibibytes)
	require.NoError(b, err)
	return kibibytes << 10
}
