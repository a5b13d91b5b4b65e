package device

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/host/trust/trusttest"
	"github.com/zedkube/zedkube/internal/model"
)

// watching starts Watch, and returns a function that waits for the next report.
func watching(t *testing.T, cfg config.DeviceConfig) func() model.Device {
	reports, done := make(chan model.Device, 100), make(chan error)
	go func() { done <- Watch(t.Context(), nil, cfg, func(d model.Device) { reports <- d }) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	return func() (d model.Device) {
		select {
		case d = <-reports:
		case <-time.After(time.Minute):
			require.FailNow(t, "no report")
		}
		return d
	}
}

func put(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path+".new", []byte(content), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

func counter(n uint32) model.Device { return model.Device{Known: true, Reboot: &n} }

func with(d model.Device, where, message string) model.Device {
	d.Problem = &model.Problem{Source: "device", Where: where, Message: message}
	return d
}

func TestWatchFile(t *testing.T) {
	cfg := config.DeviceConfig{File: filepath.Join(t.TempDir(), "later", "device.json"), Interval: config.Duration(time.Hour)}
	next := watching(t, cfg)
	assert.Equal(t, with(model.Device{}, cfg.File, "no such file or directory"), next())
	put(t, cfg.File, `{"reboot": {"counter": 1}}`)
	assert.Equal(t, counter(1), next())
	put(t, cfg.File, `{"reboot": {"counter": "1"}}`) // no change, so no report
	put(t, cfg.File, "")
	assert.Equal(t, with(counter(1), cfg.File, "it is empty; expected a JSON object"), next())
	_, err := Read(t.Context(), nil, cfg)
	assert.ErrorContains(t, err, cfg.File+": it is empty")
	put(t, cfg.File, `{"reboot": {"counter": 2}}`)
	assert.Equal(t, counter(2), next())
}

func TestAStrangersFileCountsOnlyIfTheKeyNamesThem(t *testing.T) {
	cfg := config.DeviceConfig{File: filepath.Join(t.TempDir(), "device.json"), Interval: config.Duration(time.Hour)}
	put(t, cfg.File, `{"reboot": {"counter": 1}}`)
	trusttest.Give(t, cfg.File)
	refused := watching(t, cfg)()
	assert.False(t, refused.Known)
	require.NotNil(t, refused.Problem)
	assert.Contains(t, refused.Problem.Remedy, "add 4242 to trustedUsers")

	d, err := Read(t.Context(), trust.Users{"4242"}, cfg)
	require.NoError(t, err)
	assert.Equal(t, counter(1), d)
}

func TestWatchNothing(t *testing.T) {
	assert.Zero(t, watching(t, config.DeviceConfig{})())
}

func TestWatchURL(t *testing.T) {
	type answer struct {
		code       int
		etag, body string
	}
	answers := make(chan answer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case a := <-answers:
			if a.code == http.StatusNotModified {
				assert.Equal(t, a.etag, r.Header.Get("If-None-Match"))
			}
			w.Header().Set("ETag", a.etag)
			w.WriteHeader(a.code)
			_, _ = w.Write([]byte(a.body))
		}
	}))
	t.Cleanup(server.Close)
	where := server.URL + "/config"
	next := watching(t, config.DeviceConfig{
		URL: strings.Replace(where, "//", "//user:secret@", 1) + "?key=secret", AllowHTTP: true, Interval: config.Duration(time.Millisecond),
	})

	answers <- answer{304, "", ""}
	assert.Equal(t, with(model.Device{}, where, "the server answered 304 Not Modified"), next())
	answers <- answer{200, `"good"`, `{"reboot": {"counter": 1}}`}
	assert.Equal(t, counter(1), next())
	for cause, a := range map[string]answer{
		"the server answered 503 Service Unavailable":                 {503, `"bad"`, `{"reboot": {"counter": 9}}`},
		"the body: it is empty; expected a JSON object":               {200, `"bad"`, ""},
		"the body is an empty object":                                 {200, `"bad"`, "{ }\n"},
		"the answer: is larger than the limit of 4194304 bytes":       {200, `"bad"`, strings.Repeat(" ", maxSize+1)},
		`the body: not a JSON object: it starts with "<html>Sign in"`: {200, `"bad"`, "<html>Sign in"},
	} {
		answers <- a
		assert.Equal(t, with(counter(1), where, cause), next())
	}
	answers <- answer{304, `"good"`, ""}
	assert.Equal(t, counter(1), next())
	answers <- answer{304, `"good"`, ""}
	answers <- answer{200, "", sub(9, num(2, 2))}
	assert.Equal(t, counter(2), next())
}

func TestPace(t *testing.T) {
	pace := Pace{Interval: time.Minute}
	seen := map[time.Duration]bool{}
	for range 2 {
		for failure := range 100 {
			most := min(2*time.Second<<min(failure, 10), 5*time.Minute)
			d := pace.After(errors.New("away"))
			assert.True(t, most/2 <= d && d <= most, "%s after %d failures", d, failure+1)
			seen[d] = true
		}
		assert.InDelta(t, 45, pace.After(nil).Seconds(), 15)
	}
	assert.Greater(t, len(seen), 50, "no jitter")
}
