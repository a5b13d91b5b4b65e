package alerts

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

func vector(names ...string) string {
	var samples []string
	for _, name := range names {
		samples = append(samples, `{"metric":{"alertname":"`+name+`"},"value":[1772330400,"1"]}`)
	}
	return `{"status":"success","data":{"resultType":"vector","result":[` + strings.Join(samples, ",") + `]}}`
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestFilters(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/prometheus/api/v1/query", r.URL.Path)
		names := []string{"Watchdog", "DiskFull", "DiskSlow"}
		if !strings.Contains(r.FormValue("query"), `alertstate="firing"`) {
			names = append(names, "Soon")
		}
		_, _ = io.WriteString(w, vector(names...))
	})
	for want, cfg := range map[string]config.Prometheus{
		"DiskFull DiskSlow Watchdog":      {},
		"DiskFull DiskSlow Soon Watchdog": {Pending: true},
		"DiskFull DiskSlow":               {Ignore: "^Watchdog$"},
		"DiskFull":                        {Only: "^Disk", Ignore: "Slow"},
		"":                                {Only: "Etcd"},
	} {
		cfg.URL = address + "/prometheus/"
		got := Query(t.Context(), cfg)
		assert.True(t, got.Known, got.Err)
		assert.Equal(t, want, strings.Join(got.Firing, " "))
	}
}

func TestAProxyThatRedirectsAndAllowsOnlyGET(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		assert.Equal(t, "me pw k", user+" "+password+" "+r.FormValue("key"))
		switch {
		case strings.HasPrefix(r.URL.Path, "/old/"):
			http.Redirect(w, r, "http://"+r.Host+strings.TrimPrefix(r.RequestURI, "/old"), http.StatusMovedPermanently)
		case r.Method != http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		default:
			assert.Equal(t, firingQuery, r.FormValue("query"))
			_, _ = io.WriteString(w, vector("DiskFull"))
		}
	})
	for _, path := range []string{"/", "/old"} {
		got := Query(t.Context(), config.Prometheus{URL: strings.Replace(address, "//", "//me:pw@", 1) + path + "?key=k"})
		assert.Equal(t, model.Alerts{Known: true, Firing: []string{"DiskFull"}}, got, path)
	}
}

func TestAnyFailureIsUnknown(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{503, vector(), "server error: 503"},
		{422, `{"status":"error","error":"too many samples"}`, "too many samples"},
		{200, "<html>sign in</html>", "bad_response: invalid character '<'"},
		{200, "", "bad_response: unexpected end"},
		{200, `{"status":"success"}`, "not the result of a query"},
		{200, vector(strings.Repeat("x", maxAnswer)), "larger than the limit"},
		{200, `{"warnings":["store down"],` + vector()[1:], "partial: store down"},
	} {
		got := Query(t.Context(), config.Prometheus{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})})
		assert.False(t, got.Known)
		assert.Contains(t, got.Err, c.want)
	}
}

func TestASilentServerFailsWithoutShowingThePassword(t *testing.T) {
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm() // the server notices a client leaving only once the body is read
		<-r.Context().Done()
	})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	got := Query(ctx, config.Prometheus{URL: strings.Replace(address, "//", "//me:hunter2@", 1) + "?key=hunter2"})
	assert.Contains(t, got.Err, "no complete answer")
	assert.NotContains(t, got.Err, "hunter2")
}

func TestWatchAsksAtOnceAndAgain(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, vector("DiskFull")) })
	for interval, want := range map[time.Duration]int{time.Hour: 1, time.Millisecond: 3} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		reports := 0
		Watch(ctx, config.Prometheus{URL: address, Interval: config.Duration(interval)}, func(got model.Alerts) {
			assert.Equal(t, model.Alerts{Known: true, Firing: []string{"DiskFull"}}, got)
			reports++
			if reports == want {
				cancel()
			}
		})
		cancel()
		assert.Equal(t, want, reports)
	}
}
