package image

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const size = 300_000

// content returns one of several files of the same size.
func content(seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func sumOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// fixture is a node that wants content(0).
type fixture struct {
	t        testing.TB
	cfg      config.Images
	stateDir string
	image    model.Image
	progress []Progress

	mu     sync.Mutex
	ranges []string // the Range header of each request, to any server
}

func newFixture(t testing.TB) *fixture {
	cfg := config.Default().Images
	cfg.KeepFreePercent = 0 // the test's disk may be nearly full
	return &fixture{t: t, cfg: cfg, stateDir: filepath.Join(t.TempDir(), "state"), image: model.Image{SHA256: sumOf(content(0))}}
}

// listen returns a server, not yet started, that gives the answers in turn and then repeats the last.
func (f *fixture) listen(answers ...http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.ranges = append(f.ranges, r.Header.Get("Range"))
		answer := answers[0]
		if len(answers) > 1 {
			answers = answers[1:]
		}
		f.mu.Unlock()
		answer(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.t.Cleanup(server.Close)
	return server
}

// serve starts a server, allows it, and adds it to the image's URLs.
func (f *fixture) serve(answers ...http.HandlerFunc) *httptest.Server {
	server := f.listen(answers...)
	server.Start()
	f.use(server)
	return server
}

// serveTLS is serve over TLS. It also returns a file with the server's certificate.
func (f *fixture) serveTLS(answers ...http.HandlerFunc) (caFile string) {
	server := f.listen(answers...)
	server.StartTLS()
	f.use(server)
	caFile = filepath.Join(f.t.TempDir(), "ca.pem")
	require.NoError(f.t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return caFile
}

func (f *fixture) allow(address string) {
	f.cfg.Sources = append(f.cfg.Sources, config.ImageSource{URL: address})
}

func (f *fixture) use(server *httptest.Server) {
	f.allow(server.URL + "/os/")
	f.image.URLs = append(f.image.URLs, strings.Replace(server.URL, "https://", "https://user:SECRET@", 1)+"/os/v2.raucb?t=SECRET#SECRET")
}

func (f *fixture) requests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.ranges)
}

func (f *fixture) fetch() (string, error) {
	return Fetch(f.t.Context(), f.cfg, f.stateDir, f.image, func(p Progress) { f.progress = append(f.progress, p) })
}

// succeeds fetches the image, and checks that it is right and alone on the disk.
func (f *fixture) succeeds() string {
	f.t.Helper()
	path, err := f.fetch()
	require.NoError(f.t, err)
	data, err := os.ReadFile(path)
	require.NoError(f.t, err)
	require.Equal(f.t, f.image.SHA256, sumOf(data))
	require.Equal(f.t, map[string]int64{filepath.Base(path): size}, f.files())
	require.Equal(f.t, Progress{Bytes: size, Total: size}, f.progress[len(f.progress)-1])
	return path
}

// fails fetches the image, and checks what holds for every error.
func (f *fixture) fails(cause string) error {
	f.t.Helper()
	path, err := f.fetch()
	require.ErrorContains(f.t, err, cause)
	require.Empty(f.t, path)
	require.NotContains(f.t, err.Error(), "SECRET")
	require.NotContains(f.t, err.Error(), "\n")
	for name := range f.files() {
		require.NotContains(f.t, name, "raucb", "an unverified file has the image's name")
	}
	return err
}

func (f *fixture) failsForGood(cause string) error {
	f.t.Helper()
	err := f.fails(cause)
	require.False(f.t, Retryable(err), err)
	return err
}

func (f *fixture) failsForNow(cause string) {
	f.t.Helper()
	err := f.fails(cause)
	require.True(f.t, Retryable(err), err)
}

// files returns the size of each file in the state directory that is not empty.
func (f *fixture) files() map[string]int64 {
	sizes := map[string]int64{}
	_ = filepath.Walk(f.stateDir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() && info.Size() > 0 {
			sizes[info.Name()] = info.Size()
		}
		return nil
	})
	return sizes
}

// partialPath makes the image's folder.
func (f *fixture) partialPath() string {
	dir := filepath.Join(f.stateDir, "images", f.image.SHA256)
	require.NoError(f.t, os.MkdirAll(dir, 0o700))
	return filepath.Join(dir, ".partial")
}

// file answers as a web server does.
func file(seed byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content(seed)))
	}
}

func ignoringRange(answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		answer(w, r)
	}
}

// unsized sends the whole file without saying how long it is.
func unsized(seed byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content(seed)) }
}

// cutAfter closes the connection after n bytes of the answer's body.
func cutAfter(n int, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		answer(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(n))
		_ = http.NewResponseController(w).Flush()
	}
}

// thenSilent keeps the connection open after the answer.
func thenSilent(answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer(w, r)
		silent(w, r)
	}
}

func silent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), code) }
}

func redirect(to string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", to)
		w.WriteHeader(http.StatusFound)
	}
}

// raw writes the answer in place of HTTP, and closes the connection.
func raw(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, answer)
			_ = conn.Close()
		}
	}
}
